---
- name: Make a folder for the reports
  ansible.builtin.tempfile:
    state: directory
    prefix: muster-loadtest-
  register: __loadtest_folder

- name: Create the fleet
  muster.agones.fleet:
    definition:
      metadata:
        name: "{{ __loadtest_fleet }}"
        namespace: "{{ __loadtest_plan.fleet.metadata.namespace }}"
        labels:
          muster/loadtest: "{{ __loadtest_fleet }}"
      spec: "{{ __loadtest_plan.fleet.spec }}"
    template:
      # With the template's labels, matchmakers would send players to these servers.
      metadata:
        annotations: "{{ __loadtest_plan.fleet.spec.template.metadata.annotations | default({}, true) }}"
      spec: "{{ __loadtest_plan.fleet.spec.template.spec }}"
    wait: true
    wait_timeout: "{{ loadtest_wait_timeout }}"

- name: Run the scenario
  ansible.builtin.command:
    argv: "{{ __loadtest_command }}"
    stdin: "{{ __loadtest_baseline }}"
  vars:
    __loadtest_more: >-
      {{ dict(__loadtest_reports | zip([__loadtest_folder.path] | product(__loadtest_reports.values()) | map('path_join')))
         | combine({'processes': loadtest_workers | int or none}) }}
  register: __loadtest_run
  changed_when: true
  # The verdict is judged once the reports are fetched and the fleet is gone.
  failed_when: __loadtest_run.rc is not defined

- name: Keep Locust's output
  ansible.builtin.copy:
    content: "{{ __loadtest_run.stdout }}{{ __loadtest_run.stderr }}\n"
    dest: "{{ __loadtest_folder.path }}/locust.log"
    mode: "0600"
  diff: false

- name: Fetch the reports
  ansible.builtin.fetch:
    src: "{{ __loadtest_folder.path }}/{{ item }}"
    dest: "{{ __loadtest_destination }}/"
    flat: true
    fail_on_missing: "{{ __loadtest_run.rc == 0 }}"
  loop: "{{ __loadtest_files }}"

- name: Read the report
  ansible.builtin.set_fact:
    loadtest_report: "{{ lookup('ansible.builtin.file', __loadtest_json) | from_json }}"
  vars:
    __loadtest_json: "{{ __loadtest_destination }}/{{ __loadtest_reports.audit_report }}"
  when: __loadtest_json is exists
