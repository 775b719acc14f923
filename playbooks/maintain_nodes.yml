---
# ansible-playbook -i nodes.ini muster.agones.maintain_nodes -e maintenance_hosts=games -e maintenance_tasks=patch.yml
#
# maintenance_hosts          the inventory pattern of the nodes, default game_nodes
# maintenance_tasks          a task file to run on each drained node; a relative path starts where the command is run
# maintenance_id             optional; with the same id, another run skips the nodes that are finished
# maintenance_node           a host's name in Kubernetes, default inventory_hostname
# maintenance_serial         nodes out of service at a time, default 1
# maintenance_min_ready      Ready servers that each fleet keeps, default 75%
# maintenance_timeout        seconds for a node's matches to end, default 3600
# maintenance_force          end them after that, default false
# maintenance_ready_timeout  seconds for a node to be Ready afterwards, default 600
# maintenance_poll           seconds between looks at a drain, default 5
- name: Check the pattern
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    # Ansible would call a play with no hosts a success.
    - name: Require some nodes
      ansible.builtin.assert:
        that: query('ansible.builtin.inventory_hostnames', maintenance_hosts | default('game_nodes')) | length > 0
        fail_msg: No host matches. Put the nodes in the inventory group game_nodes, or set maintenance_hosts.
        quiet: true

- name: Maintain nodes in turn
  hosts: "{{ maintenance_hosts | default('game_nodes') }}"
  serial: "{{ maintenance_serial | default(1) }}"
  # A node that fails stays out of service, so going on could leave the cluster without nodes.
  any_errors_fatal: true
  gather_facts: false
  vars:
    _maintenance_file: "{{ maintenance_tasks | default('') | expanduser | realpath }}"
    _maintenance_seconds: "{{ maintenance_timeout | default(3600) | int }}"
  tasks:
    - name: Require the task file
      ansible.builtin.assert:
        that: _maintenance_file is file
        fail_msg: Set maintenance_tasks to the path of a file with the tasks to run on each node.
        quiet: true

    - name: Drain the node
      muster.agones.node_drain:
        name: "{{ maintenance_node | default(inventory_hostname) }}"
        min_ready: "{{ maintenance_min_ready | default(omit) }}"
        wait_timeout: "{{ _maintenance_seconds }}"
        force: "{{ maintenance_force | default(omit) }}"
        maintenance_id: "{{ maintenance_id | default(omit) }}"
      delegate_to: localhost
      become: false
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      # Two drains at once would both count on the same spare servers, and take a fleet below min_ready.
      throttle: 1
      async: "{{ 0 if ansible_check_mode else _maintenance_seconds | int + 600 }}"
      poll: "{{ maintenance_poll | default(5) }}"
      register: maintenance_drain

    - name: Run the maintenance tasks
      ansible.builtin.include_tasks: "{{ _maintenance_file }}"
      when: not maintenance_drain.maintained

    - name: Run the handlers of included roles while the node is still closed
      ansible.builtin.meta: flush_handlers

    - name: Put the node back into service
      muster.agones.node_drain:
        name: "{{ maintenance_node | default(inventory_hostname) }}"
        state: open
        wait_timeout: "{{ maintenance_ready_timeout | default(600) }}"
        maintenance_id: "{{ maintenance_id | default(omit) }}"
      delegate_to: localhost
      become: false
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      when: not maintenance_drain.maintained
