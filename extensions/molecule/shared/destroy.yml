---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove the sandbox, and the services installed in it
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, muster, sandbox, down]
        removes: "{{ lookup('ansible.builtin.env', 'MUSTER_SANDBOX') }}"
