---
# Prometheus alert rules for Muster. If one Prometheus watches several clusters, add your cluster label to each "by".
groups:
  - name: muster
    rules:
      - alert: MusterHasNoLeader
        expr: >-
          max by (component) (muster_leader) == 0
          or absent(muster_leader{component="controller"})
          or absent(muster_leader{component="allocator"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.component }} leads. Check its Pods, and that they reach the API server."

      - alert: FleetHasNoReadyServer
        expr: >-
          max by (namespace, name) (agones_fleets_replicas_count{type="ready"}) == 0
          and max by (namespace, name) (agones_fleets_replicas_count{type="desired"}) > 0
          unless on (namespace, name)
          label_replace(agones_fleet_autoscalers_buffer_size == 0, "name", "$1", "fleet_name", "(.*)")
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Fleet {{ $labels.namespace }}/{{ $labels.name }} has no server for a new match."

      - alert: FleetIsStalled
        expr: max by (namespace, name) (muster_fleet_condition{type="Stalled"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Fleet {{ $labels.namespace }}/{{ $labels.name }} cannot start servers. Its conditions say why."

      - alert: GameServersAreFailing
        expr: sum by (namespace, fleet_name) (increase(agones_gameservers_total{type=~"Unhealthy|Error"}[10m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Servers of Fleet {{ $labels.namespace }}/{{ $labels.fleet_name }} keep failing."

      - alert: AutoscalerCannotScale
        expr: max by (namespace, name) (agones_fleet_autoscalers_able_to_scale) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "FleetAutoscaler {{ $labels.namespace }}/{{ $labels.name }} does not act. Its condition says why."

      - alert: AutoscalerIsAtItsMaximum
        expr: >-
          max by (namespace, name) (agones_fleet_autoscalers_desired_replicas_count)
          >= max by (namespace, name) (agones_fleet_autoscalers_buffer_limits{type="max"})
          and max by (namespace, name) (agones_fleet_autoscalers_limited) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "FleetAutoscaler {{ $labels.namespace }}/{{ $labels.name }} wants more than its maxReplicas."

      - alert: AllocationsAreRefused
        expr: >-
          sum by (fleet_name) (rate(muster_allocation_requests_total{status!="Allocated"}[5m]))
          / sum by (fleet_name) (rate(muster_allocation_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the requests for Fleet {{ $labels.fleet_name }} get no server."

      - alert: AllocationsAreSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(agones_gameserver_allocations_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One allocation in a hundred takes over a second. Check the API server's load.

      - alert: MusterCertificateExpiresSoon
        expr: >-
          min by (use, subject) (muster_allocator_certificate_expiry_timestamp_seconds{use!="retiring"})
          - time() < 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The allocator's {{ $labels.use }} certificate {{ $labels.subject }} expires within 14 days.
            Run muster.agones.install, or have its issuer renew it.

      - alert: MusterCertificateIsAboutToExpire
        expr: >-
          min by (use, subject) (muster_allocator_certificate_expiry_timestamp_seconds{use=~"server|api_server"})
          - time() < 2 * 86400
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The allocator's {{ $labels.use }} certificate {{ $labels.subject }} expires within 2 days, and calls
            will then fail. Run muster.agones.install, or have its issuer renew it.
