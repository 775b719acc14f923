---
minor_changes:
  - The collection's tarball has a changelog, a code of conduct and a README for each role. ``make dist REPOSITORY=ADDRESS`` builds one that Galaxy accepts.
bugfixes:
  - A collection that was installed with pip now has a version, which ``ansible-galaxy`` lists and checks requirements against.
  - The image from the Containerfile now has bytecode for Python's standard library, so a sidecar no longer compiles it at every start.
  - The install command in Getting started now works with the pip that comes with Python 3.11.
