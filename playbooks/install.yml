---
# ansible-playbook muster.agones.install -e control_plane_image=example.com/muster:1
- name: Install Muster's control plane
  hosts: "{{ control_plane_hosts | default('localhost') }}"
  gather_facts: false
  roles:
    - muster.agones.control_plane
