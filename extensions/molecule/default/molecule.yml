---
# Installs the control plane and deploys a fleet. The settings are those of ../config.yml.
scenario:
  name: default
