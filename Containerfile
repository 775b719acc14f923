# One image for all of Muster's services. `muster image build` needs no daemon: see docs/guides/image.md.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml dev-requirements.lock galaxy.yml README.md LICENSE ./
COPY dev/tools/wheel_hook.py dev/tools/
COPY muster muster
COPY plugins plugins
# The tested versions. pip takes no hashes beside a local folder.
RUN sed -n 's/^\([a-z].*\) \\$/\1/p' dev-requirements.lock > versions.txt \
    && python3 -m pip install --no-cache-dir --no-compile --only-binary=:all: --constraint=versions.txt \
        --ignore-installed --root=/staged .

FROM ${BASE}
COPY --from=build /staged/ /
# The official images have no bytecode, and a container cannot write any, so it would compile every module at every
# start. This kind stays valid when a builder resets the files' times. Python's own tests hold broken files on purpose.
RUN python3 -m compileall -q -f -j 0 --invalidation-mode=unchecked-hash -x '/tests?/' \
    $(python3 -c 'import sysconfig; print(*{sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})')
LABEL org.opencontainers.image.title=muster org.opencontainers.image.licenses=GPL-3.0-or-later
USER 1000:1000
ENTRYPOINT ["muster"]
