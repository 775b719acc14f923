bugfixes:
  - autoscaling - an autoscaler that was just removed or edited no longer resizes its Fleet once more.
    For this, the role lets the controller ``get`` FleetAutoscalers.
  - node_drain - a drain that another run calls off or changes does not leave its own deadline on a match.
  - loadtest - ``wrong_fleet_total`` notices a match that was counted twice at the very end of a run.
  - The example game ``examples/arena.py`` no longer exits after its process was paused, as on a sandbox's dead node.
