---
# ansible-playbook muster.agones.uninstall
- name: Remove Muster's control plane
  hosts: "{{ control_plane_hosts | default('localhost') }}"
  gather_facts: false
  tasks:
    - name: Run the role's uninstall
      ansible.builtin.import_role:
        name: muster.agones.control_plane
        tasks_from: uninstall
