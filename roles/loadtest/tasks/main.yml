---
- name: Load test the cluster
  module_defaults:
    group/muster.agones.all:
      kubeconfig: "{{ loadtest_kubeconfig | default(omit) }}"
      context: "{{ loadtest_context | default(omit) }}"
  block:
    - name: Check the settings and the cluster
      ansible.builtin.import_tasks: check.yml

    - name: Run on a fleet of its own
      when: not ansible_check_mode
      block:
        - name: Run, and remove the fleet whatever happens
          block:
            - name: Run
              ansible.builtin.import_tasks: run.yml
          always:
            - name: Remove the fleet
              ansible.builtin.import_tasks: remove_fleet.yml
      always:
        - name: Remove the folder
          ansible.builtin.file:
            path: "{{ __loadtest_folder.path }}"
            state: absent
          when: __loadtest_folder.path is defined

- name: Require that the load test passed
  ansible.builtin.assert:
    that: __loadtest_run.rc == 0
    success_msg: "{{ __loadtest_summary }}"
    fail_msg: "{{ __loadtest_summary }}"
  vars:
    __loadtest_summary: >-
      {{ (__loadtest_run.stderr | regex_search('(?ms)^Load test .*') or __loadtest_run.stderr[-2000:]).splitlines()
         + ['Reports are in ' ~ __loadtest_destination] }}
  when: not ansible_check_mode
