---
- name: Read the sandbox's settings for the role
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Take its kubeconfig, folder and free ports
      ansible.builtin.include_vars:
        file: "{{ lookup('ansible.builtin.env', 'MUSTER_SANDBOX') }}/control-plane.json"

- name: Install the control plane
  ansible.builtin.import_playbook: muster.agones.install
  vars:
    control_plane_game_namespaces: [games]
    control_plane_port_ranges:
      default: [7100, 7199]

- name: Deploy a fleet
  ansible.builtin.import_playbook: muster.agones.deploy_fleet
  vars:
    fleet_wait_timeout: 90
    fleet_definition:
      apiVersion: agones.dev/v1
      kind: Fleet
      metadata:
        name: arena
        namespace: games
      spec:
        replicas: 3
        template:
          spec:
            ports:
              - name: default
                containerPort: 7654
            template:
              spec:
                containers:
                  - name: game
                    image: example.com/arena:1
