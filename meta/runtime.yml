---
requires_ansible: ">=2.19.0"
action_groups:
  all:
    - allocation
    - allocation_policy
    - cluster_info
    - fleet
    - fleet_autoscaler
    - fleet_autoscaler_info
    - fleet_info
    - gameserver
    - gameserver_info
    - gameserver_patch
    - internal_apply
    - internal_certificates
    - internal_game_pods
    - internal_host_services
    - internal_policy_secrets
    - internal_preflight
    - internal_prune_certificates
    - internal_roll_fleets
    - internal_stop_agones
    - internal_trial
    - internal_uninstall
    - manifests
    - node_compact
    - node_drain
    - sdk_compatibility_info
