---
- name: Remove the sandbox
  ansible.builtin.import_playbook: muster.agones.molecule_destroy
