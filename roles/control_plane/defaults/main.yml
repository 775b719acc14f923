---
# meta/argument_specs.yml describes each of these.
control_plane_runtime: cluster
control_plane_namespace: muster-system
control_plane_game_namespaces: [default]
control_plane_port_ranges:
  default: [7000, 8000]
control_plane_player_tracking: false
control_plane_wait_timeout: 120
control_plane_controller_lease_seconds: 10
control_plane_allocator_lease_seconds: 3
control_plane_log_level: info
control_plane_allocator_no_capacity_status: 429
control_plane_ping_http_response: ok
control_plane_ping_udp_rate_limit: 20

control_plane_sidecar_resources: {}
control_plane_sidecar_security_context: {}

control_plane_allocator_security: mtls
control_plane_allocator_names: []
control_plane_client_pairs: true
control_plane_client_cas: []
control_plane_certificate_generation: 1
control_plane_certificate_renew_days: 30
control_plane_certificate_overlap_days: 30
control_plane_certificate_issuer: {}
control_plane_tls_secret: ""
control_plane_client_ca_secret: ""
control_plane_api_tls_secret: ""
control_plane_api_annotations: {}
control_plane_api_ca_injected: false

control_plane_image_pull_policy: IfNotPresent
control_plane_image_pull_secrets: []
control_plane_controller_replicas: 2
control_plane_allocator_replicas: 2
control_plane_ping_replicas: 0
control_plane_allocation_api: true
control_plane_allocator_max_writes: 16
control_plane_allocator_service_type: ClusterIP
control_plane_allocator_service_annotations: {}
control_plane_ping_service_type: LoadBalancer
control_plane_resources: {}
control_plane_pod_spec: {}
control_plane_pods: {}
control_plane_services: {}
control_plane_service_accounts: {}
control_plane_monitoring: {}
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
