minor_changes:
  - control_plane - ship a Grafana dashboard, and add alerts for expiring certificates. ``examples/prometheus/alerts.yml`` is now a link to the role's rules.
  - controller - add metrics of ended matches by reason, servers that can be handed out or fit on no node, servers by build, start times and nodes' room.
  - allocator - add metrics of requests and waits by namespace and Fleet, which exist from 0.
  - controller - report ``agones_healthcheck_status`` for each work queue, for Agones' status dashboards.
  - modules - a server whose match is ended by force gets the annotation ``muster/reason``.
