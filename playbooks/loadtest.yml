---
# ansible-playbook muster.agones.loadtest -e loadtest_fleet_src=arena.yml -e loadtest_host=https://allocator.example.com
#
# Takes the variables of the role, and loadtest_hosts: where the load comes from, by default localhost.
- name: Load test a cluster
  hosts: "{{ loadtest_hosts | default('localhost') }}"
  gather_facts: false
  roles:
    - muster.agones.loadtest
