---
# A play may run the role twice, for two clusters.
- name: Start without carried settings
  ansible.builtin.set_fact:
    __control_plane_carried: {}

- name: Settings
  ansible.builtin.import_tasks: steps/checks/settings.yml

# Stopping the services must work while the cluster is down.
- name: Preflight
  ansible.builtin.import_tasks: steps/preflight.yml
  when: __control_plane_started or __control_plane_purpose != 'install'
