---
# meta/argument_specs.yml describes each of these.
# What a takeover has carried over from Agones replaces a default, so any variable that you set still wins.
control_plane_runtime: cluster
control_plane_namespace: "{{ __control_plane_carried.namespace | default('muster-system') }}"
control_plane_game_namespaces: "{{ __control_plane_carried.game_namespaces | default(['default']) }}"
control_plane_port_ranges: "{{ __control_plane_carried.port_ranges | default({'default': [7000, 8000]}) }}"
control_plane_player_tracking: "{{ __control_plane_carried.player_tracking | default(false) }}"
control_plane_wait_timeout: 120
control_plane_controller_lease_seconds: 10
control_plane_allocator_lease_seconds: 3
control_plane_deadline_grace_seconds: 30
control_plane_log_level: "{{ __control_plane_carried.log_level | default('info') }}"
control_plane_allocator_no_capacity_status: "{{ __control_plane_carried.allocator_no_capacity_status | default(429) }}"
control_plane_ping_http_response: "{{ __control_plane_carried.ping_http_response | default('ok') }}"
control_plane_ping_udp_rate_limit: "{{ __control_plane_carried.ping_udp_rate_limit | default(20) }}"

control_plane_sidecar_resources: "{{ __control_plane_carried.sidecar_resources | default({}) }}"
control_plane_sidecar_security_context: {}

control_plane_allocator_security: "{{ __control_plane_carried.allocator_security | default('mtls') }}"
control_plane_allocator_names: []
control_plane_client_pairs: "{{ __control_plane_carried.client_pairs | default(true) }}"
control_plane_client_cas: []
control_plane_certificate_generation: 1
control_plane_certificate_renew_days: 30
control_plane_certificate_overlap_days: 30
control_plane_certificate_issuer: {}
control_plane_tls_secret: ""
control_plane_client_ca_secret: >-
  {{ '' if control_plane_client_pairs | bool or control_plane_client_cas | length > 0
     else __control_plane_carried.client_ca_secret | default('') }}
control_plane_api_tls_secret: ""
control_plane_api_annotations: {}
control_plane_api_ca_injected: false

control_plane_image_pull_policy: "{{ __control_plane_carried.image_pull_policy | default('IfNotPresent') }}"
control_plane_image_pull_secrets: "{{ __control_plane_carried.image_pull_secrets | default([]) }}"
control_plane_controller_replicas: "{{ __control_plane_carried.controller_replicas | default(2) }}"
control_plane_allocator_replicas: "{{ __control_plane_carried.allocator_replicas | default(2) }}"
control_plane_ping_replicas: 0
control_plane_allocation_api: "{{ __control_plane_carried.allocation_api | default(true) }}"
control_plane_allocator_max_writes: 64
control_plane_allocator_service_type: ClusterIP
control_plane_allocator_service_annotations: {}
control_plane_ping_service_type: "{{ __control_plane_carried.ping_service_type | default('LoadBalancer') }}"
control_plane_resources: "{{ __control_plane_carried.resources | default({}) }}"
control_plane_pod_spec: {}
control_plane_pods: "{{ __control_plane_carried.pods | default({}) }}"
control_plane_services: "{{ __control_plane_carried.services | default({}) }}"
control_plane_service_accounts: "{{ __control_plane_carried.service_accounts | default({}) }}"
control_plane_monitoring: "{{ __control_plane_carried.monitoring | default({}) }}"
control_plane_network_policies: {}

control_plane_host_state: started
control_plane_host_supervisor: auto
control_plane_host_dir: ~/.local/state/muster/services
control_plane_host_address: 127.0.0.1
control_plane_host_peer_address: ""
control_plane_host_api_name: ""
control_plane_host_environment: {}
control_plane_host_controllers:
  - health_port: 8110
control_plane_host_allocators:
  - http_port: 8120
    health_port: 8121
    api_port: 8122
control_plane_host_pings: []

control_plane_sdk_accept: at_risk

control_plane_upgrade_fleets: false
control_plane_upgrade_fleet_timeout: 600

control_plane_takeover_stopped_by_hand: false

control_plane_uninstall_matches: refuse
control_plane_uninstall_matches_timeout: 3600
control_plane_uninstall_keep_servers: false
control_plane_uninstall_purge: false
