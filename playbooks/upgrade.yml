---
# ansible-playbook muster.agones.upgrade -e control_plane_image=example.com/muster:2
- name: Upgrade Muster's control plane in place
  hosts: "{{ control_plane_hosts | default('localhost') }}"
  gather_facts: false
  tasks:
    - name: Run the role's upgrade
      ansible.builtin.import_role:
        name: muster.agones.control_plane
        tasks_from: upgrade
