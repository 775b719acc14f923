---
# The role's defaults read this fact, so any variable that the operator sets wins over it.
# Ansible never evaluates a module's result as a template.
- name: Put the carried settings in place of the defaults
  ansible.builtin.set_fact:
    __control_plane_carried: "{{ __control_plane_cluster.carried.variables }}"

- name: Show the settings that are carried over from Agones
  ansible.builtin.debug:
    msg:
      carried: "{{ __control_plane_cluster.carried.yaml.splitlines() }}"
      not_carried: "{{ __control_plane_cluster.carried.left_out if __control_plane_purpose == 'takeover' else omit }}"
      replaced_by_your_variables: "{{ __control_plane_replaced.split() }}"
  vars:
    __control_plane_replaced: >-
      {% for name, value in __control_plane_carried.items()
         if lookup('ansible.builtin.vars', 'control_plane_' ~ name, default=value) != value %}
      control_plane_{{ name }}
      {% else %} {% endfor %}

- name: Settings, with those that are carried
  ansible.builtin.import_tasks: steps/checks/settings.yml

- name: Cluster, with the carried settings
  ansible.builtin.import_tasks: steps/checks/cluster.yml
  vars:
    __control_plane_has_carried: true
