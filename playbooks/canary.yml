---
# ansible-playbook muster.agones.canary -e fleet_src=arena.yml -e canary_tasks=smoke.yml
#
# Takes the variables of deploy_fleet, and:
# canary_tasks         optional task file that tests canary_server; a relative path starts where the command is run
# canary_replicas      default 1
# canary_labels        labels for the canary's servers, which get none of the template's
# canary_soak_seconds  how long the allocated server must stay healthy, default 10
# canary_timeout       seconds for the canary to turn Ready, default 300
# canary_promote       default true; false only tries the build
- name: Try a build on a canary fleet
  hosts: localhost
  connection: local
  gather_facts: false
  module_defaults:
    group/muster.agones.all:
      kubeconfig: "{{ fleet_kubeconfig | expanduser | realpath if fleet_kubeconfig is defined else omit }}"
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    _canary_file: "{{ canary_tasks | expanduser | realpath }}"
    _canary_of: "{{ _canary_plan.fleet.metadata.name }}"
    _canary_name: "{{ _canary_of }}-canary"
    _canary_request: "{{ _canary_name }} test match"
    _canary_namespace: "{{ _canary_plan.fleet.metadata.namespace }}"
    _canary_template: "{{ _canary_plan.fleet.spec.template }}"
  tasks:
    - name: Check the variables
      ansible.builtin.assert:
        that:
          - fleet_definition is not defined or fleet_src is not defined
          - fleet_definition is defined or fleet_src is defined or fleet_name is defined
          - canary_tasks is not defined or _canary_file is file
          - canary_replicas | default(1) | int > 0
        fail_msg: >-
          Set either fleet_src (a manifest's path) or fleet_definition (a manifest), or else fleet_name. If given,
          canary_tasks must be a file's path and canary_replicas at least 1.
        quiet: true

    - name: Check the manifest against the cluster
      muster.agones.fleet:
        definition: "{{ fleet_definition | default(omit) }}"
        src: "{{ fleet_src | expanduser | realpath if fleet_src is defined else omit }}"
        name: "{{ omit if fleet_definition is defined or fleet_src is defined else fleet_name }}"
        image: "{{ fleet_set_image | default(omit) }}"
        namespace: "{{ fleet_namespace | default(omit) }}"
        replicas: "{{ fleet_replicas | default(omit) }}"
      check_mode: true
      register: _canary_plan

    - name: Require a manifest that is not vaulted
      ansible.builtin.assert:
        that: _canary_plan.fleet.spec is defined
        fail_msg: >-
          fleet_src is vaulted, and a canary would show its template in the log. Keep its secrets in a Kubernetes Secret
          and decrypt it, or try only an image, with fleet_name and fleet_set_image.
        quiet: true

    - name: Look for an earlier canary
      muster.agones.fleet_info:
        name: "{{ _canary_name }}"
        namespace: "{{ _canary_namespace }}"
        query: '[0].[metadata.labels."muster/canary-of"]'
      register: _canary_earlier

    - name: Require one Fleet, and a free name for its canary
      ansible.builtin.assert:
        that:
          - _canary_plan.fleets | length == 1
          - _canary_name | length <= 63
          - _canary_earlier.result in [none, [_canary_of]]
        fail_msg: >-
          The manifest must hold one Fleet, with a name of at most 56 characters, and no other fleet may be named
          {{ _canary_name }}.
        quiet: true

    # The test match of an earlier run would count as one of the new canary's servers.
    - name: Remove what an interrupted run left
      ansible.builtin.include_tasks: tasks/remove_canary.yml
      vars:
        _canary_wait: "{{ _canary_plan is changed }}"
      when: _canary_earlier.result is not none

    - name: Try the build
      when: _canary_plan is changed and not ansible_check_mode
      block:
        - name: Start the canary
          muster.agones.fleet:
            name: "{{ _canary_name }}"
            namespace: "{{ _canary_namespace }}"
            labels:
              muster/canary-of: "{{ _canary_of }}"
            replicas: "{{ canary_replicas | default(1) }}"
            template:
              metadata:
                # With the template's labels, matchmakers would send players to an untested build.
                labels: "{{ canary_labels | default({}) }}"
                annotations: "{{ _canary_template.metadata.annotations | default({}, true) }}"
              spec: "{{ _canary_template.spec }}"
            wait: true
            wait_timeout: "{{ canary_timeout | default(omit) }}"

        - name: Allocate one of its servers
          muster.agones.allocation:
            fleet: "{{ _canary_name }}"
            namespace: "{{ _canary_namespace }}"
            request_id: "{{ _canary_request }}"
          register: _canary_match

        - name: Let it run
          ansible.builtin.pause:
            seconds: "{{ canary_soak_seconds | default(10) }}"
          when: canary_soak_seconds | default(10) | int > 0

        - name: Require that it is still Allocated
          muster.agones.gameserver_info:
            name: "{{ _canary_match.gameserver.name }}"
            namespace: "{{ _canary_namespace }}"
            query: "[0].status.state"
          register: _canary_state
          failed_when: _canary_state.result | default(none) != 'Allocated'

        - name: Run the checks
          ansible.builtin.include_tasks: "{{ _canary_file }}"
          vars:
            canary_server: "{{ _canary_match.gameserver }}"
          when: canary_tasks is defined

      always:
        - name: Remove the canary
          ansible.builtin.include_tasks: tasks/remove_canary.yml
          vars:
            _canary_wait: false

- name: Promote the build
  ansible.builtin.import_playbook: deploy_fleet.yml
  when: canary_promote | default(true) | bool
