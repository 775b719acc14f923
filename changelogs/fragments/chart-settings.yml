minor_changes:
  - control_plane role - ``control_plane_services``, ``control_plane_pods`` and ``control_plane_service_accounts`` set up each Service, Pod and account,
    with source ranges, traffic policies, IP families, ports, labels, annotations, environment, placement and host networking.
  - control_plane role - ``control_plane_monitoring`` installs ServiceMonitors, the alert rules and the dashboard, and ``control_plane_network_policies``
    installs NetworkPolicies. The role's credentials now need rights on these kinds and on ConfigMaps, so that it can remove what you turn off.
  - control_plane role - new variables set the log level, the status for no capacity, and the ping service's reply and rate limit.
  - control_plane role - with ``control_plane_assigned_user_ids``, the default on OpenShift, the services' Pods name no user or group.
  - control_plane role - a missing CRD, an object that the API server refuses, and Pods that a LimitRange, a quota's required limits or Pod Security
    would refuse are found before anything is written.
  - The controller, the allocator and the ping service take ``--log-level``.
bugfixes:
  - The load test and multi-cluster allocation recognise "no server matches" from an allocator that has another ``--http-unallocated-status-code``.
    They used to count it as a failure, and with 503 a request could stop at the full cluster.
