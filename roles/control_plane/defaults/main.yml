---
# meta/argument_specs.yml describes each of these.
control_plane_namespace: muster-system
control_plane_game_namespaces: [default]
control_plane_port_ranges:
  default: [7000, 8000]
control_plane_sidecar_image: muster:0.1.0
control_plane_player_tracking: false
control_plane_wait_timeout: 120

control_plane_host_state: started
control_plane_host_dir: ~/.local/state/muster/services
control_plane_host_address: 127.0.0.1
control_plane_host_environment: {}
control_plane_host_controllers:
  - health_port: 8110
control_plane_host_allocators:
  - http_port: 8120
    health_port: 8121
