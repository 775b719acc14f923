---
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
  register: __control_plane_preflight

# A run imports this file twice and skips one of the two, and a skipped task overwrites what it registers.
- name: Remember what the cluster serves
  ansible.builtin.set_fact:
    __control_plane_cluster: "{{ __control_plane_preflight }}"
