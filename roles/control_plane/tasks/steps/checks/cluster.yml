---
- name: Check the cluster
  muster.agones.internal_preflight:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    purpose: "{{ __control_plane_purpose }}"
    namespace: "{{ control_plane_namespace }}"
    runtime: "{{ control_plane_runtime }}"
    has_carried: "{{ __control_plane_has_carried }}"
    default_resources: "{{ __control_plane_resources }}"
    pod_fields: "{{ control_plane_pod_spec | default({}, true) | list }}"
    settings:
      game_namespaces: "{{ control_plane_game_namespaces }}"
      port_ranges: "{{ control_plane_port_ranges }}"
      player_tracking: "{{ control_plane_player_tracking | bool }}"
      allocator_security: "{{ control_plane_allocator_security }}"
      stopped_by_hand: "{{ control_plane_takeover_stopped_by_hand | bool }}"
      service_annotations: "{{ control_plane_allocator_service_annotations }}"
      layout: >-
        {{ __control_plane_layout | dict2items | selectattr('key', 'in', ['pods', 'services']) | items2dict
           if __control_plane_purpose == 'takeover' and control_plane_runtime == 'cluster' else none }}
  register: __control_plane_preflight
