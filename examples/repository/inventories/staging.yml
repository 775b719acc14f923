---
all:
  hosts:
    localhost:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
  vars:
    arena_kubeconfig: "{{ inventory_dir }}/../kubeconfigs/staging.vault"
    arena_image: example.com/arena:1
    arena_ready_servers: 4
    arena_max_servers: 20
    canary_soak_seconds: 2
