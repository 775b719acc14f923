---
# ansible-playbook muster.agones.takeover -e control_plane_image=example.com/muster:1 -e control_plane_namespace=agones-system
- name: Replace Agones' control plane with Muster's
  hosts: "{{ control_plane_hosts | default('localhost') }}"
  gather_facts: false
  tasks:
    - name: Run the role's takeover
      ansible.builtin.import_role:
        name: muster.agones.control_plane
        tasks_from: takeover
