---
- name: Check the settings and the cluster
  ansible.builtin.import_tasks: steps/check.yml
  vars:
    __control_plane_purpose: "{{ 'leave' if control_plane_uninstall_keep_servers | bool else 'uninstall' }}"

- name: Shut the game servers down
  muster.agones.internal_uninstall:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    step: empty
    namespace: "{{ control_plane_namespace }}"
    matches: "{{ control_plane_uninstall_matches }}"
    matches_timeout: "{{ control_plane_uninstall_matches_timeout }}"
    keep_servers: "{{ control_plane_uninstall_keep_servers }}"
    purge: "{{ control_plane_uninstall_purge }}"
    wait_timeout: "{{ control_plane_wait_timeout }}"

- name: Host services
  ansible.builtin.import_tasks: steps/host.yml
  vars:
    __control_plane_run: false

- name: Certificates of cert-manager
  ansible.builtin.import_tasks: steps/issued_leftovers.yml
  vars:
    __control_plane_keeps_issued: false

- name: Remove the control plane
  muster.agones.internal_uninstall:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    step: remove
    namespace: "{{ control_plane_namespace }}"
    matches: "{{ control_plane_uninstall_matches }}"
    matches_timeout: "{{ control_plane_uninstall_matches_timeout }}"
    keep_servers: "{{ control_plane_uninstall_keep_servers }}"
    purge: "{{ control_plane_uninstall_purge }}"
    wait_timeout: "{{ control_plane_wait_timeout }}"
