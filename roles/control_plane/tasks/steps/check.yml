---
- name: Check the settings
  ansible.builtin.assert:
    that: __control_plane_problems == ''
    fail_msg: "{{ __control_plane_problems }}"
    quiet: true
  vars:
    __control_plane_problems: "{{ lookup('ansible.builtin.template', 'problems.txt.j2') | default('', true) | trim }}"

- name: Check the supplied certificates
  ansible.builtin.import_tasks: steps/certificates.yml
  vars:
    __control_plane_validate_only: true
  when: >-
    control_plane_tls_cert is defined or control_plane_tls_key is defined or control_plane_tls_ca is defined
    or control_plane_client_cas | length > 0

- name: Check the cluster
  muster.agones.internal_preflight:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    purpose: "{{ __control_plane_purpose }}"
    namespace: "{{ control_plane_namespace }}"
    runtime: "{{ control_plane_runtime }}"
    settings:
      game_namespaces: "{{ control_plane_game_namespaces }}"
      port_ranges: "{{ control_plane_port_ranges }}"
      player_tracking: "{{ control_plane_player_tracking | bool }}"
      allocator_security: "{{ control_plane_allocator_security }}"
      stopped_by_hand: "{{ control_plane_takeover_stopped_by_hand | bool }}"
  when: __control_plane_started or __control_plane_purpose != 'install'
