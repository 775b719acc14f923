---
# ansible-playbook -i inventories/staging.yml deploy.yml
- name: Make the cluster match the inventory
  hosts: localhost
  gather_facts: false
  roles:
    - arena
