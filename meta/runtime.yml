---
requires_ansible: ">=2.19.0"
action_groups:
  all:
    - allocation
    - fleet
    - fleet_info
    - gameserver
    - gameserver_info
