---
- name: Roll out under live matches
  hosts: localhost
  gather_facts: false
  vars:
    arena: "{{ lookup('ansible.builtin.file', playbook_dir ~ '/../../../examples/process-fleet.yml') | from_yaml }}"
    game: "{{ arena.spec.template.spec.template.spec.containers[0] }}"
    changed_game:
      spec:
        template:
          spec:
            template:
              spec:
                containers: ["{{ game | combine(change, list_merge='append') }}"]
  tasks:
    - name: Run the first build
      muster.agones.fleet:
        definition: "{{ arena }}"
        wait: true
        wait_timeout: 90

    - name: Start two matches
      muster.agones.allocation:
        fleet: arena
        count: 2
        request_id: semi-finals

    - name: Roll out the second build, which must not wait for them
      muster.agones.fleet:
        definition: "{{ arena | combine(changed_game, recursive=true) }}"
        wait: true
        wait_timeout: 90
      vars:
        change:
          env: [{name: BUILD, value: "2"}]

    - name: Try a build that cannot start
      muster.agones.fleet:
        definition: "{{ arena | combine(changed_game, recursive=true) }}"
        wait: true
        wait_timeout: 2
        rollback: true
      vars:
        change:
          args: [--no-such-flag]
      register: broken
      failed_when: broken.rolled_back | default([]) != ['arena'] or not broken.blockers

    - name: Read the total of allocations
      muster.agones.fleet_info:
        name: arena
        query: "[0].status.totalAllocations"
      register: total
      until: total.result == 2
      retries: 10
      delay: 1
