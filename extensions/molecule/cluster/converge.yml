---
- name: Read the settings for the role
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Take the sandbox's kubeconfig and image, then the operator's variables
      ansible.builtin.include_vars:
        file: "{{ item }}"
      loop:
        - "{{ lookup('ansible.builtin.env', 'MUSTER_SANDBOX') }}/control-plane.json"
        - vars/settings.yml

- name: Install the control plane
  ansible.builtin.import_playbook: muster.agones.install

- name: Deploy a fleet
  ansible.builtin.import_playbook: muster.agones.deploy_fleet
  vars:
    fleet_wait_timeout: 240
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
              - name: game
                containerPort: 7654
            health:
              periodSeconds: 10
              failureThreshold: 6
            template:
              spec:
                containers:
                  # The example game needs only Python, which Muster's image has.
                  - name: game
                    image: "{{ control_plane_image }}"
                    command:
                      - python3
                      - -c
                      - "{{ lookup('ansible.builtin.file', lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') ~ '/examples/arena.py') }}"
                    args: [--address=0.0.0.0, --port=7654]
