---
- name: Check the settings and the cluster
  ansible.builtin.import_tasks: steps/check.yml
  vars:
    __control_plane_purpose: install

- name: Trial
  ansible.builtin.import_tasks: steps/trial.yml
  when: __control_plane_started

- name: Install
  ansible.builtin.import_tasks: steps/install.yml
