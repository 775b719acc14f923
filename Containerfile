# One image for all of Muster's services. `muster image build` needs no daemon: see docs/guides/image.md.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml dev-requirements.lock galaxy.yml README.md LICENSE ./
COPY muster muster
COPY plugins plugins
# The tested versions. pip takes no hashes beside a local folder.
RUN sed -n 's/^\([a-z].*\) \\$/\1/p' dev-requirements.lock > versions.txt \
    && pip install --no-cache-dir --only-binary=:all: --constraint=versions.txt --ignore-installed --root=/staged .

FROM ${BASE}
COPY --from=build /staged/ /
LABEL org.opencontainers.image.title=muster org.opencontainers.image.licenses=GPL-3.0-or-later
USER 1000:1000
ENTRYPOINT ["muster"]
