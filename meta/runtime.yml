---
requires_ansible: ">=2.19.0"
action_groups:
  all:
    - allocation
    - fleet
    - fleet_info
    - gameserver
    - gameserver_info
    - internal_apply
    - internal_host_services
plugin_routing:
  modules:
    internal_apply:
      private: true
    internal_host_services:
      private: true
