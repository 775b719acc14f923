---
- name: Prepare
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Extend the CRDs, and write objects with the new fields
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.support.install.newer_release]
        chdir: "{{ playbook_dir }}/../../.."
      changed_when: true
