---
title: muster.agones
changes_file: changelog.yaml
changes_format: combined
keep_fragments: false
notesdir: fragments
vcs: auto
output:
  - {file: CHANGELOG.md, format: md}
  - {file: CHANGELOG.rst, format: rst}
sections:
  - [major_changes, Major Changes]
  - [minor_changes, Minor Changes]
  - [breaking_changes, Breaking Changes / Porting Guide]
  - [deprecated_features, Deprecated Features]
  - [removed_features, Removed Features (previously deprecated)]
  - [security_fixes, Security Fixes]
  - [bugfixes, Bugfixes]
  - [known_issues, Known Issues]
