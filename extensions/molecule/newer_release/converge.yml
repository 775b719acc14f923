---
# No task names the new fields, and each must write. A field that one of them lost would stay lost until verify.
- name: Write with every module
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Scale the fleet, from a manifest of this release
      muster.agones.fleet:
        definition: "{{ arena | combine(more, recursive=true) }}"
        replicas: 3
      vars:
        arena: "{{ lookup('ansible.builtin.file', playbook_dir ~ '/../../../examples/process-fleet.yml') | from_yaml }}"
        more:
          spec:
            template:
              spec:
                counters: {rooms: {capacity: 5}}
                health: {periodSeconds: 10}
      register: fleet

    - name: Label the single server
      muster.agones.gameserver:
        name: solo
        labels: {purpose: playtest}
      register: gameserver

    - name: Change its counter, list and state
      muster.agones.gameserver_patch:
        name: solo
        counters: {rooms: {count: 1}}
        lists: {players: {add_values: [patch]}}
        state: Allocated
      register: gameserver_patch

    - name: Join it, directly and through the allocator
      muster.agones.allocation:
        via: "{{ item }}"
        selectors: [{match_labels: {purpose: playtest}, game_server_state: Allocated}]
        counters: {rooms: {action: Increment, amount: 1}}
        lists: {players: {add_values: ["{{ item }}"]}}
      loop: [direct, api]
      register: allocation

    - name: Change the autoscaler's policy
      muster.agones.fleet_autoscaler:
        name: spare
        policy: {type: Buffer, buffer: {bufferSize: 1, maxReplicas: 3}}
      register: fleet_autoscaler

    - name: Change the allocation policy
      muster.agones.allocation_policy:
        name: here
        weight: 2
        connection_info: {cluster_name: renamed, namespace: default}
      register: allocation_policy

    - name: Check that each of them wrote
      ansible.builtin.assert:
        that: >-
          [fleet, gameserver, gameserver_patch, allocation, fleet_autoscaler, allocation_policy]
          | map(attribute='changed') is all
