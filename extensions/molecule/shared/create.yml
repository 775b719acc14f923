---
- name: Start a sandbox
  ansible.builtin.import_playbook: muster.agones.molecule_create
