---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start a sandbox, by default without a control plane
      ansible.builtin.command:
        argv: >-
          {{ [ansible_playbook_python, '-m', 'muster', 'sandbox', 'up']
             + sandbox_flags | default(['--no-install', '--node-count=3']) }}
        # Where the examples' commands start.
        chdir: "{{ playbook_dir }}/../../.."
        creates: "{{ lookup('ansible.builtin.env', 'MUSTER_SANDBOX') }}"
