---
- name: Scale the fleet to zero under load
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Wait until Locust is allocating
      muster.agones.fleet_info:
        name: arena
        query: "[0].status.allocatedReplicas"
      register: allocated
      until: allocated.result | default(0, true) > 1
      retries: 60
      delay: 0

    - name: Scale to zero
      muster.agones.fleet:
        name: arena
        replicas: 0
        wait: true
