---
__loadtest_interpreter: "{{ ansible_python_interpreter | default('auto') }}"
__loadtest_python: >-
  {{ loadtest_python | default(ansible_facts.discovered_interpreter_python | default('python3')
     if __loadtest_interpreter is match('auto') else __loadtest_interpreter) }}

__loadtest_reports:
  audit_report: report.json
  junit_report: junit.xml
  html_report: report.html
__loadtest_files: "{{ __loadtest_reports.values() | list + ['locust.log'] }}"
__loadtest_destination: >-
  {{ loadtest_report_dir | expanduser | realpath }}{{ '/' ~ inventory_hostname if ansible_play_hosts_all | length > 1 else '' }}

# The command reads it from its input, so check mode needs no file on the target.
__loadtest_baseline: "{{ lookup('ansible.builtin.file', loadtest_baseline | expanduser | realpath) if loadtest_baseline is defined else '' }}"

# The options that the role sets itself. Null and false ones are left out of the command.
__loadtest_own:
  fleet: "{{ __loadtest_fleet }}"
  namespace: "{{ __loadtest_plan.fleet.metadata.namespace }}"
  kubeconfig: "{{ loadtest_kubeconfig | default(none) }}"
  context: "{{ loadtest_context | default(none) }}"
  door: "{{ loadtest_door }}"
  host: "{{ loadtest_host | default(none) }}"
  allocator_ca: "{{ loadtest_allocator_ca | default(none) }}"
  client_cert: "{{ loadtest_client_cert | default(none) }}"
  client_key: "{{ loadtest_client_key | default(none) }}"
  run_time: "{{ none if loadtest_scenario == 'capacity' else loadtest_run_seconds }}"
  baseline: "{{ '/dev/stdin' if loadtest_baseline is defined else none }}"
  users: "{{ loadtest_users }}"
  headless: true
  end_matches: true
__loadtest_reserved: "{{ __loadtest_own.keys() | list + __loadtest_reports.keys() | list + ['processes', 'locustfile', 'dry_run'] }}"

# Locust's master would listen on every interface.
__loadtest_overridable:
  spawn_rate: "{{ loadtest_users }}"
  only_summary: true
  master_bind_host: "{{ '127.0.0.1' if loadtest_workers | int else none }}"

# Without -P, Python would import from the playbook's folder.
# The role's own options come last, where they win even over an abbreviation of their flags.
__loadtest_command: >-
  {%- set words = [__loadtest_python, '-P', '-m', 'muster', 'loadtest', loadtest_scenario] -%}
  {%- for options in [__loadtest_overridable | combine(loadtest_options), __loadtest_own, __loadtest_more] -%}
    {%- for name, value in options.items() if value is not none and value is not false -%}
      {%- set _ = words.append('--' ~ name | replace('_', '-') ~ ('' if value is true else '=' ~ value)) -%}
    {%- endfor -%}
  {%- endfor -%}
  {{ words }}
