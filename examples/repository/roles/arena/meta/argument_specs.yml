---
# The role has no defaults file, because the canary renders the fleet's template outside the role.
argument_specs:
  main:
    short_description: Run the arena's fleet, with an autoscaler
    options:
      arena_kubeconfig:
        description: The cluster's kubeconfig. Its context names the namespace.
        type: path
        required: true
      arena_image:
        description: The game's image.
        type: str
        required: true
      arena_ready_servers:
        description: How many servers wait for players.
        type: int
        required: true
      arena_max_servers:
        description: The fleet's largest size.
        type: int
        required: true
      arena_pod_annotations:
        description: Annotations for the game's Pods.
        type: dict
