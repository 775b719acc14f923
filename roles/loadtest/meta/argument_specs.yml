---
argument_specs:
  main:
    short_description: Load test a cluster on a fleet of its own
    description:
      - Creates a fleet under a random name, runs a scenario on it, and fetches the reports. It then removes the fleet,
        even after a failure. It never touches another fleet, not even one with the manifest's name.
      - The load comes from the target, which needs the Python package C(muster-agones[loadtest]).
      - Sets the fact C(loadtest_report) to the JSON report, and fails unless its verdict is C(passed). A run in which
        most calls were refused passes with a warning, unless you set C(max_refused_percent) in O(loadtest_options).
      - Check mode checks the options and the manifest, and creates nothing.
    author: The Muster authors
    options:
      loadtest_fleet_src:
        description:
          - The path, on the controller, of one Fleet's manifest. A relative path starts where the command is run.
          - The role uses only its namespace and C(spec). It drops the servers' labels, so that matchmakers pass them by.
          - Give either this or O(loadtest_fleet_definition).
        type: str
      loadtest_fleet_definition:
        description: The manifest itself.
        type: raw
      loadtest_replicas:
        description: The fleet's size. Defaults to the manifest's.
        type: int
      loadtest_namespace:
        description: The fleet's namespace, which must exist. Defaults to the manifest's, then to the context's.
        type: str
      loadtest_scenario:
        description: The scenario to run.
        type: str
        choices: [allocate, burst, steady, churn, shared, scale_down, rollout, capacity]
        default: burst
      loadtest_options:
        description:
          - Further options of C(muster loadtest), including thresholds, such as C(rate) or C(max_p99_ms).
          - A key is a flag without its dashes. V(true) gives a flag that takes no value.
          - Options that the role sets itself, such as C(fleet), are refused.
        type: dict
        default: {}
      loadtest_baseline:
        description:
          - The path, on the controller, of an earlier run's C(report.json). The role fails if this run is worse.
          - Keep it outside O(loadtest_report_dir), whose reports each run replaces.
          - Set the tolerance in O(loadtest_options), for example with C(tolerance_percent).
        type: str
      loadtest_door:
        description: The API to allocate through.
        type: str
        choices: [rest, grpc, kubernetes]
        default: rest
      loadtest_host:
        description:
          - The allocator's URL for V(rest) and V(grpc). Separate several with commas.
          - Defaults to E(MUSTER_ALLOCATOR_URL) on the target.
        type: str
      loadtest_allocator_ca:
        description: The path, on the target, of the issuer of the allocator's certificate.
        type: path
      loadtest_client_cert:
        description: The path, on the target, of a client certificate for mTLS.
        type: path
      loadtest_client_key:
        description: The path, on the target, of the client certificate's private key.
        type: path
      loadtest_run_seconds:
        description:
          - How long the load lasts. V(burst), V(scale_down) and V(rollout) end sooner once they are done.
          - V(capacity) ignores it, and runs until its search ends.
        type: int
        default: 60
      loadtest_users:
        description: The number of Locust users, who all start at once. A burst or a C(rate) ignores it.
        type: int
        default: 10
      loadtest_workers:
        description: Worker processes on the target. With 0, one process makes the calls and audits them.
        type: int
        default: 0
      loadtest_report_dir:
        description:
          - The folder, on the controller, for C(report.json), C(junit.xml), C(report.html) and C(locust.log).
          - A relative path starts where the command is run. With several targets, each gets a folder inside it.
        type: str
        default: loadtest-report
      loadtest_wait_timeout:
        description: Seconds to wait for the fleet to turn Ready, and later for it to go.
        type: int
        default: 300
      loadtest_kubeconfig:
        description: The path, on the target, of a kubeconfig. Defaults to E(K8S_AUTH_KUBECONFIG), then E(KUBECONFIG).
        type: str
      loadtest_context:
        description: The kubeconfig's context.
        type: str
      loadtest_python:
        description: The target's Python that has C(muster-agones[loadtest]). Defaults to the one that runs the modules.
        type: str
