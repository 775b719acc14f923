---
requires_ansible: ">=2.19.0"
action_groups:
  all:
    - allocation
    - fleet
    - fleet_autoscaler
    - fleet_autoscaler_info
    - fleet_info
    - gameserver
    - gameserver_info
    - internal_apply
    - internal_host_services
    - internal_certificates
    - internal_preflight
    - internal_roll_fleets
    - internal_stop_agones
    - internal_uninstall
plugin_routing:
  modules:
    internal_apply:
      private: true
    internal_host_services:
      private: true
    internal_certificates:
      private: true
    internal_preflight:
      private: true
    internal_roll_fleets:
      private: true
    internal_stop_agones:
      private: true
    internal_uninstall:
      private: true
