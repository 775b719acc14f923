---
- name: Let the allocator read the Secrets that allocation policies name
  muster.agones.internal_policy_secrets:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    namespace: "{{ control_plane_namespace }}"
    game_namespaces: "{{ control_plane_game_namespaces }}"
