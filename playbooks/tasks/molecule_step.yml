---
- name: Run Muster's step {{ __molecule_step }}
  ansible.builtin.command:
    argv: ["{{ ansible_playbook_python }}", -P, -m, muster.testing.molecule, "{{ __molecule_step }}"]
    stdin: >-
      {{ {'sandbox_options': sandbox_options | default({}), 'existing_cluster': existing_cluster | default({})}
         | to_json }}
    expand_argument_vars: false
  register: __molecule_result
  changed_when: __molecule_result.rc == 0 and (__molecule_result.stdout | from_json).changed
  failed_when: false

- name: Say why it failed
  ansible.builtin.fail:
    msg: >-
      {{ 'This playbook needs the Python package too: install muster-agones[testing] beside Ansible.'
         if 'No module named' in __molecule_result.stderr else __molecule_result.stderr }}
  when: __molecule_result.rc != 0
