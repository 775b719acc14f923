---
- name: Check the settings and the cluster
  ansible.builtin.import_tasks: steps/check.yml
  vars:
    __control_plane_purpose: install

- name: Install
  ansible.builtin.import_tasks: steps/install.yml
