---
- name: Keep the certificates valid
  muster.agones.internal_certificates:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    namespace: "{{ control_plane_namespace }}"
    api_names: "{{ ['muster-allocation-api.' ~ control_plane_namespace ~ '.svc'] if __control_plane_has_api else [] }}"
    server_names: "{{ __control_plane_server_names if control_plane_allocator_security != 'none' else [] }}"
    cert: "{{ control_plane_tls_cert | default(omit) }}"
    key: "{{ control_plane_tls_key | default(omit) }}"
    ca: "{{ control_plane_tls_ca | default(omit) }}"
    mutual: "{{ control_plane_allocator_security == 'mtls' }}"
    client_namespaces: "{{ control_plane_game_namespaces | unique if control_plane_client_pairs | bool else [] }}"
    client_cas: "{{ control_plane_client_cas }}"
    generation: "{{ control_plane_certificate_generation }}"
    renew_days: "{{ control_plane_certificate_renew_days }}"
    overlap_days: "{{ control_plane_certificate_overlap_days }}"
    validate_only: "{{ __control_plane_validate_only }}"
