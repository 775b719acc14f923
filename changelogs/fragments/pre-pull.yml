minor_changes:
  - control_plane - a Fleet with the annotation ``muster/pre-pull`` pulls a new template's images onto its nodes before the rollout,
    and keeps its earlier build if they cannot be pulled.
  - fleet - the option ``pre_pull``, or ``fleet_pre_pull`` in the playbook ``deploy_fleet``, sets that annotation.
    Under Agones, ``fleet`` and ``manifests`` pull the images themselves before they change the Fleet.
  - sandbox - a simulated node can fail or delay the pull of an image.
