---
minor_changes:
  - controller - idle servers are replaced when their node has been not Ready, gone or tainted for 10 seconds.
  - controller - sets, servers and Pods that a backup tool restored without owners are adopted.
  - controller - an object that cannot be read or handled gets the annotation ``muster/set-aside``, an Event and the metric
    ``muster_set_aside_objects``. The controller now also needs the right to patch FleetAutoscalers, which the role grants.
  - services - retries have jitter and honour ``Retry-After``. Connections that go silent are replaced.
bugfixes:
  - controller - a change of a node's address no longer ends its matches. They get the label ``muster/address-changed``.
  - controller - a namespace or fleet whose writes hang no longer holds up the others.
  - controller - an eviction, a drain or an API outage is no longer reported as a failure of the build.
  - controller - a ``Distributed`` scale-down removes servers that are still starting before Ready ones.
  - controller - a server whose host port another Pod holds gets another port.
  - services - a slow API server no longer costs the leader its Lease, and a restore of etcd is noticed.
  - ping - players behind one NAT address no longer share one limit of UDP echoes.
  - sidecar - a slow start on a busy node is no longer taken for a failure. Its liveness probe allows a minute.
  - controller - a policy that refuses writes to one server no longer stops its set. The Event ``WriteRefused`` and the doctor report it.
  - controller - one namespace can no longer use up the Wasm processes or the backlog of Events.
  - loadtest - a node that fails and recovers during a run no longer causes a ``false_refusal``.
  - allocation - a task that runs for long no longer takes a server on a node that has failed since it began.
