---
- name: Require a baseline that this run will not replace
  ansible.builtin.assert:
    that:
      - __loadtest_path is file
      - __loadtest_path not in [__loadtest_destination] | product(__loadtest_files) | map('path_join')
    fail_msg: >-
      loadtest_baseline must be a file on the controller, and not one that the role writes to loadtest_report_dir.
      Copy an earlier report.json elsewhere, and name the copy.
    quiet: true
  vars:
    __loadtest_path: "{{ loadtest_baseline | expanduser | realpath }}"
  when: loadtest_baseline is defined

- name: Remove the reports of an earlier run, which could be taken for this one's
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ [__loadtest_destination] | product(__loadtest_files) | map('path_join') | select('exists') }}"
  delegate_to: localhost
  become: false

- name: Check the variables
  ansible.builtin.assert:
    that:
      - (loadtest_fleet_definition is defined) != (loadtest_fleet_src is defined)
      - loadtest_run_seconds | int > 0 and loadtest_users | int > 0 and loadtest_workers | int >= 0
      - loadtest_options | map('replace', '-', '_') | intersect(__loadtest_reserved) == []
    fail_msg: >-
      Set either loadtest_fleet_src (a manifest's path) or loadtest_fleet_definition (a manifest).
      loadtest_run_seconds and loadtest_users must be at least 1, and loadtest_workers at least 0.
      loadtest_options may not hold what the role sets itself: {{ __loadtest_reserved | join(', ') }}.
    quiet: true

- name: Name the fleet
  ansible.builtin.set_fact:
    __loadtest_fleet: "loadtest-{{ lookup('ansible.builtin.password', '/dev/null', length=12, chars=['ascii_lowercase', 'digits']) }}"
    loadtest_report: null

- name: Check the manifest against the cluster
  muster.agones.fleet:
    name: "{{ __loadtest_fleet }}"
    namespace: "{{ loadtest_namespace | default(omit) }}"
    definition: >-
      {{ lookup('ansible.builtin.file', loadtest_fleet_src | expanduser | realpath)
         if loadtest_fleet_src is defined else loadtest_fleet_definition }}
    replicas: "{{ loadtest_replicas | default(omit) }}"
  check_mode: true
  diff: false
  changed_when: ansible_check_mode
  register: __loadtest_plan

- name: Require that the fleet has servers
  ansible.builtin.assert:
    that: __loadtest_plan.fleet.spec.replicas | default(0) > 0
    fail_msg: Give the fleet a size, in its manifest or with loadtest_replicas.
    quiet: true

- name: Check the load test's options
  ansible.builtin.command:
    argv: "{{ __loadtest_command }}"
    stdin: "{{ __loadtest_baseline }}"
  vars:
    __loadtest_more:
      dry_run: true
  check_mode: false
  changed_when: false
