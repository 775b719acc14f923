---
# ansible-playbook examples/allocate.yml -e match_id=match-2
- name: Find a server for a match
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    match_id: match-1
  tasks:
    - name: Look for the fleet
      muster.agones.fleet_info:
        name: arena
      register: found

    - name: Start a small one if there is none
      muster.agones.fleet:
        src: "{{ playbook_dir }}/fleet.yml"
        replicas: 3
        wait: true
      when: found.count == 0

    - name: Allocate a server
      muster.agones.allocation:
        fleet: arena
        request_id: "{{ match_id }}"
        metadata:
          labels:
            map: harbour
      register: first

    - name: Ask again, as a matchmaker would after losing the reply
      muster.agones.allocation:
        fleet: arena
        request_id: "{{ match_id }}"
        metadata:
          labels:
            map: harbour
      register: again

    - name: Check that both answers name one server
      ansible.builtin.assert:
        that:
          - again is not changed
          - again.gameserver.name == first.gameserver.name
        success_msg: "{{ first.gameserver.name }} at {{ first.gameserver.address }}:{{ first.gameserver.port }}"
