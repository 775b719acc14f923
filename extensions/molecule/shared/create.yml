---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start a sandbox without a control plane
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, muster, sandbox, up, --no-install, --node-count=3]
        creates: "{{ lookup('ansible.builtin.env', 'MUSTER_SANDBOX') }}"
