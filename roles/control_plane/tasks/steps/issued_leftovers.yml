---
- name: Remove the certificates that no service uses any more
  muster.agones.internal_prune_certificates:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    namespace: "{{ control_plane_namespace }}"
    sources: "{{ __control_plane_mount_sources if __control_plane_keeps_issued | default(true) else {} }}"
  when: "'cert-manager.io' in __control_plane_cluster.api_groups or __control_plane_mount_sources | length > 0"
