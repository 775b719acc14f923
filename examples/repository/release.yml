---
# ansible-playbook -i inventories/staging.yml release.yml
- name: Try the build on one server that no player gets
  ansible.builtin.import_playbook: muster.agones.canary
  vars:
    fleet_kubeconfig: "{{ arena_kubeconfig }}"
    fleet_src: "{{ inventory_dir }}/../roles/arena/templates/fleet.yml.j2"
    canary_tasks: "{{ inventory_dir }}/../tasks/smoke.yml"
    canary_promote: false

- name: Roll it out, and roll back if it does not start
  ansible.builtin.import_playbook: deploy.yml
