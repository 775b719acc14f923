---
# For ansible-test: the modules need the same Python as the controller.
modules:
  python_requires: controller
