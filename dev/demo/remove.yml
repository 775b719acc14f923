---
- name: Remove the fleet
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Delete the fleet, but let its matches finish
      muster.agones.fleet:
        name: arena
        state: absent
      register: removal

    - name: Check that every match is still running
      ansible.builtin.assert:
        that: removal.spared | length == matches | int
        success_msg: "{{ removal.spared | length }} of {{ matches }} matches are running"
        fail_msg: "{{ removal.spared | length }} matches are running, but {{ matches }} servers were handed out"
