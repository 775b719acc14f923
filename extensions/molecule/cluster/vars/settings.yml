---
# The operator's variables, for install, upgrade and uninstall alike.
control_plane_controller_replicas: 2
control_plane_allocator_replicas: 2
control_plane_game_namespaces: [games, placement]
control_plane_port_ranges:
  default: [7100, 7199]
control_plane_allocator_service_type: NodePort
control_plane_allocator_names: [10.77.0.2]
control_plane_wait_timeout: 240
