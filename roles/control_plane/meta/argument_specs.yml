---
argument_specs:
  main:
    short_description: Install Muster's control plane
    description:
      - Checks the cluster, applies the CRDs, admission policies, accounts and certificates, then runs the services.
      - Supports check mode and diff, on an empty cluster too. A second run changes nothing.
    author: The Muster authors
    options: &options
      control_plane_image:
        description:
          - The image of Muster's services, from your own registry. Its entry point is C(muster).
          - With the V(host) runtime it is only the default of O(control_plane_sidecar_image).
        type: str
        required: true
      <<: &common
        control_plane_runtime:
          description:
            - Where the services run. V(cluster) runs them as Deployments.
            - V(host) runs them as processes on the target, which must be Linux and have the Python package
              C(muster-agones).
          type: str
          choices: [cluster, host]
          default: cluster
        control_plane_kubeconfig:
          description:
            - The path, on the target, of a cluster administrator's kubeconfig.
            - Without it the role finds the cluster as the modules do. For other connection options, use the
              C(K8S_AUTH_*) variables, or C(module_defaults) for C(group/muster.agones.all).
          type: str
        control_plane_context:
          description: The kubeconfig's context.
          type: str
        control_plane_namespace:
          description: The namespace of the services' Pods, accounts, certificates and leases.
          type: str
          default: muster-system
        control_plane_game_namespaces:
          description:
            - The namespaces that hold game servers. The role creates any that are missing.
            - If you take a namespace off the list, the role leaves its objects there, since matches may still be
              running.
          type: list
          elements: str
          default: [default]
        control_plane_port_ranges:
          description: The ranges of host ports for game servers, each as C([MIN, MAX]). One must be named C(default).
          type: dict
          default:
            default: [7000, 8000]
        control_plane_sidecar_image:
          description:
            - The image of the sidecar in each game server's Pod, Muster's or Agones' C(agones-sdk).
            - Defaults to O(control_plane_image).
          type: str
        control_plane_sidecar_resources:
          description:
            - The sidecar's C(requests) and C(limits), merged over its defaults. A null removes a default.
            - By default it requests 30m of CPU and 64Mi of memory, and has a limit on memory alone.
            - Like the other settings of the sidecar, it applies to Pods that are created from now on.
          type: dict
          default: {}
        control_plane_sidecar_security_context:
          description:
            - The sidecar's C(securityContext), merged over its defaults. A null removes a default.
            - The defaults pass the C(restricted) Pod Security Standard, with the user 1000.
          type: dict
          default: {}
        control_plane_sidecar_image_pull_policy:
          description: The pull policy of the sidecar's image.
          type: str
          choices: [Always, IfNotPresent, Never]
        control_plane_sidecar_log_level:
          description: The log level of the sidecars whose GameServer sets no C(sdkServer.logLevel).
          type: str
          choices: [Error, Info, Debug, Trace]
        control_plane_assigned_user_ids:
          description:
            - Whether the platform assigns user ids. The sidecar and the services' Pods then name no user and no group.
            - Defaults to whether the cluster serves OpenShift's API group C(security.openshift.io).
          type: bool
        control_plane_log_level:
          description: The least severe level that the controller, the allocator and the ping service log.
          type: str
          choices: [debug, info, warning, error]
          default: info
        control_plane_player_tracking:
          description: Allows C(spec.players), and the SDK's alpha player methods in Pods that are created from now on.
          type: bool
          default: false
        control_plane_wait_timeout:
          description: Seconds to wait at each step, such as for a CRD or for the services' rollout.
          type: int
          default: 120
        control_plane_allocator_security:
          description: V(mtls) admits only clients with a trusted certificate. V(tls) and V(none) admit anyone.
          type: str
          choices: [mtls, tls, none]
          default: mtls
        control_plane_allocator_names:
          description:
            - DNS names and IP addresses to add to the allocator's generated certificate. It already covers loopback,
              and the Service's names or the host's address.
          type: list
          elements: str
          default: []
        control_plane_tls_cert:
          description: The allocator's certificate chain as PEM text, in place of a generated one.
          type: str
          no_log: true
        control_plane_tls_key:
          description: The private key of O(control_plane_tls_cert), as PEM text.
          type: str
          no_log: true
        control_plane_tls_ca:
          description: The issuer of O(control_plane_tls_cert), as PEM text. The role publishes it to clients.
          type: str
          no_log: true
        control_plane_client_pairs:
          description:
            - Whether each game namespace gets a trusted client certificate.
            - V(false) also stops trusting those that were made before.
          type: bool
          default: true
        control_plane_client_cas:
          description: Further trusted issuers of client certificates, each as PEM text.
          type: list
          elements: str
          default: []
          no_log: true
        control_plane_certificate_generation:
          description: Raise it to replace the authority and every generated certificate.
          type: int
          default: 1
        control_plane_certificate_renew_days:
          description: A run renews the generated certificates that expire within this many days, from 1 to 364.
          type: int
          default: 30
        control_plane_certificate_overlap_days:
          description: How many days a replaced authority stays trusted, from 0 to 365.
          type: int
          default: 30
        control_plane_certificate_issuer:
          description:
            - A cert-manager issuer, as C(name) and optionally C(kind) (by default C(Issuer)) and C(group).
            - The role then creates Certificates for the allocator and the APIService, unless you supply their own.
          type: dict
          default: {}
        control_plane_tls_secret:
          description: >-
            A Secret in the control plane's namespace, with the allocator's C(tls.crt), C(tls.key) and optionally
            C(ca.crt). The role waits for it and never writes it.
          type: str
          default: ""
        control_plane_client_ca_secret:
          description:
            - A Secret there whose C(*.crt) and C(*.pem) entries are the only trusted issuers of client certificates.
            - The role waits for it and never writes it. It needs O(control_plane_client_pairs=false).
          type: str
          default: ""
        control_plane_api_tls_secret:
          description: >-
            A Secret there with C(tls.crt), C(tls.key) and C(ca.crt) for the name
            C(muster-allocation-api.NAMESPACE.svc), which the API server calls. The role waits for it and never writes it.
          type: str
          default: ""
        control_plane_api_annotations:
          description: Annotations for the APIService, such as those of a CA injector.
          type: dict
          default: {}
        control_plane_api_ca_injected:
          description: Whether an injector keeps the APIService's C(caBundle) for O(control_plane_api_tls_secret).
          type: bool
          default: false
        control_plane_allocation_api:
          description:
            - Whether to serve C(GameServerAllocation) through the Kubernetes API.
            - The API server must be able to reach the allocator's Pods on their port C(api), by default 8444.
          type: bool
          default: true
        control_plane_controller_lease_seconds:
          description: >-
            How many seconds a standby controller waits for a silent leader, from 2 to 300. While the API server is
            slow, the leader asks for more by itself.
          type: int
          default: 10
        control_plane_deadline_grace_seconds:
          description:
            - Seconds, from 1 to 3600, for which no limit on a server's life is enforced after a change of controller or
              an outage of the API server. Games use that time to report their claims and players.
          type: int
          default: 30
        control_plane_allocator_lease_seconds:
          description: >-
            How many seconds the other allocators wait for a silent leader, from 2 to 300. If the leader is killed,
            allocation pauses for about this long. While the API server is slow, the leader asks for more by itself.
          type: int
          default: 3
        control_plane_allocator_max_writes:
          description: How many allocating writes go to the API server at once, from 1 to 128.
          type: int
          default: 64
        control_plane_allocator_no_capacity_status:
          description: The allocator's HTTP status when no server matches. Over gRPC it answers with the matching code.
          type: int
          choices: [400, 401, 403, 404, 409, 429, 500, 501, 503, 504]
          default: 429
        control_plane_ping_http_response:
          description: The body of the ping service's HTTP replies.
          type: str
          default: ok
        control_plane_ping_udp_rate_limit:
          description: How many UDP packets a ping replica echoes to one client in a second, from 1 to 1000000.
          type: int
          default: 20
        control_plane_image_pull_policy:
          description: The pull policy of the services' Pods.
          type: str
          choices: [Always, IfNotPresent, Never]
          default: IfNotPresent
        control_plane_image_pull_secrets:
          description: Names of pull Secrets. You must create them in the system namespace and each game namespace.
          type: list
          elements: str
          default: []
        control_plane_controller_replicas:
          description: The number of controller Pods, up to 100. One leads and the others stand by.
          type: int
          default: 2
        control_plane_allocator_replicas:
          description: The number of allocator Pods, up to 100.
          type: int
          default: 2
        control_plane_ping_replicas:
          description: The number of Pods that answer game clients' latency probes, up to 100.
          type: int
          default: 0
        control_plane_allocator_service_type:
          description: The type of the Service C(muster-allocator).
          type: str
          choices: [ClusterIP, NodePort, LoadBalancer]
          default: ClusterIP
        control_plane_allocator_service_annotations:
          description: Annotations for the Service C(muster-allocator).
          type: dict
          default: {}
        control_plane_ping_service_type:
          description: The type of the Services C(muster-ping-http) and C(muster-ping-udp).
          type: str
          choices: [ClusterIP, NodePort, LoadBalancer]
          default: LoadBalancer
        control_plane_resources:
          description: Container resources for each service. What you give replaces that service's defaults.
          type: dict
          default: {}
          options:
            controller:
              description: The controller's C(requests) and C(limits).
              type: dict
            allocator:
              description: The allocator's C(requests) and C(limits).
              type: dict
            ping:
              description: The ping service's C(requests) and C(limits).
              type: dict
        control_plane_pod_spec:
          description: Fields that replace those of each service's Pod spec, such as C(nodeSelector) or C(tolerations).
          type: dict
          default: {}
        control_plane_pods:
          description: Settings for the Pods of each service.
          type: dict
          default: {}
          options:
            controller:
              description: The controller's Pods.
              type: dict
              options: &pod
                labels: &labels
                  description: Further labels.
                  type: dict
                annotations: &annotations
                  description: Further annotations.
                  type: dict
                env:
                  description: Environment variables, each with a C(name) and a C(value) or C(valueFrom).
                  type: list
                  elements: dict
                spec:
                  description:
                    - Fields that replace those of the Pod spec, such as C(nodeSelector), C(tolerations) or C(affinity).
                    - They win over O(control_plane_pod_spec).
                  type: dict
                host_network:
                  description:
                    - Whether the Pods use their node's network. Each replica then needs a node of its own, and an update
                      stops a replica before it starts the next.
                  type: bool
                ports:
                  description:
                    - The ports that the Pods listen on, by name, from 1024 to 65535.
                    - Every service has C(http) (8080) for probes and metrics. On the node's network that is 8110 for the
                      controller, 8121 for the allocator and 8130 for the ping service.
                    - The allocator also has C(allocation) (8443), C(api) (8444) and C(peers) (8445), and the ping service
                      C(ping) (8081).
                    - Give the allocator a port C(grpc) to open a second one that does the same as C(allocation).
                  type: dict
            allocator:
              description: The allocator's Pods.
              type: dict
              options: *pod
            ping:
              description: The ping service's Pods.
              type: dict
              options: *pod
        control_plane_services:
          description: Settings for each Service. Kubernetes chooses what you leave out.
          type: dict
          default: {}
          options:
            allocator:
              description: The Service C(muster-allocator). Each of its ports serves both REST and gRPC.
              type: dict
              options: &service
                enabled:
                  description: V(false) leaves the Service out.
                  type: bool
                type:
                  description:
                    - The Service's type. It wins over O(control_plane_allocator_service_type) and
                      O(control_plane_ping_service_type).
                  type: str
                  choices: [ClusterIP, NodePort, LoadBalancer]
                labels: *labels
                annotations: *annotations
                ports:
                  description: The Service's ports, in place of its usual one.
                  type: list
                  elements: dict
                  options:
                    name:
                      description: The port's name. Defaults to that of the usual port.
                      type: str
                    port:
                      description: The port's number. Defaults to that of the usual port.
                      type: int
                    node_port:
                      description: The port on each node, for the types V(NodePort) and V(LoadBalancer).
                      type: int
                    app_protocol:
                      description: The port's C(appProtocol), which meshes and gateways read.
                      type: str
                cluster_ip:
                  description: A fixed address in the cluster, or V(None) for a headless Service.
                  type: str
                ip_families:
                  description: The Service's IP families, with the primary one first.
                  type: list
                  elements: str
                  choices: [IPv4, IPv6]
                ip_family_policy:
                  description: Whether the Service has addresses of one family or of both.
                  type: str
                  choices: [SingleStack, PreferDualStack, RequireDualStack]
                external_traffic_policy:
                  description: V(Local) keeps a call from outside on the node that it reached, and keeps the caller's address.
                  type: str
                  choices: [Cluster, Local]
                internal_traffic_policy:
                  description: V(Local) keeps a call from inside the cluster on the caller's node.
                  type: str
                  choices: [Cluster, Local]
                load_balancer_class:
                  description: The implementation that provides the load balancer.
                  type: str
                load_balancer_ip:
                  description: The address to ask the load balancer for.
                  type: str
                load_balancer_source_ranges:
                  description: The networks that the load balancer admits, such as V(203.0.113.0/24).
                  type: list
                  elements: str
            ping_http:
              description: The Service C(muster-ping-http).
              type: dict
              options: *service
            ping_udp:
              description: The Service C(muster-ping-udp).
              type: dict
              options: *service
            controller_metrics:
              description: The Service C(muster-controller-metrics).
              type: dict
              options: *service
            allocator_metrics:
              description: The Service C(muster-allocator-metrics).
              type: dict
              options: *service
        control_plane_service_accounts:
          description: Labels and annotations for the service accounts, such as those that give a cloud identity.
          type: dict
          default: {}
          options:
            controller:
              description: The account C(muster-controller).
              type: dict
              options: &account
                labels: *labels
                annotations: *annotations
            allocator:
              description: The account C(muster-allocator).
              type: dict
              options: *account
            sdk:
              description: For each game namespace by name, the C(labels) and C(annotations) of its account C(agones-sdk).
              type: dict
        control_plane_monitoring:
          description: What the role installs for Prometheus and Grafana.
          type: dict
          default: {}
          options:
            scrape_annotations:
              description: Whether the Pods have the annotations C(prometheus.io/scrape) and C(prometheus.io/port).
              type: bool
              default: true
            service_monitors:
              description: Whether to create a ServiceMonitor for the controller and one for the allocator.
              type: bool
              default: false
            alert_rules:
              description: Whether to create a PrometheusRule with Muster's alerts.
              type: bool
              default: false
            interval:
              description: How often the ServiceMonitors scrape.
              type: str
              default: 30s
            labels:
              description: Labels for the ServiceMonitors and the PrometheusRule, by which your Prometheus selects them.
              type: dict
            dashboard:
              description: Whether to create the ConfigMap C(muster-dashboard), which Grafana's sidecar loads.
              type: bool
              default: false
            dashboard_labels:
              description: The ConfigMap's labels, beside C(grafana_dashboard=1).
              type: dict
            dashboard_annotations:
              description: The ConfigMap's annotations, such as the one that names a folder in Grafana.
              type: dict
        control_plane_network_policies:
          description:
            - NetworkPolicies for the services' Pods.
            - Each C(_from) key lists peers as a NetworkPolicy does. If you leave it out anyone may connect, and if it is
              empty nobody may.
          type: dict
          default: {}
          options:
            enabled:
              description: Whether to create them. Only allocators can then reach the port on which allocators talk.
              type: bool
              default: false
            allocator_from:
              description: Who may call the allocator over REST and gRPC.
              type: list
              elements: dict
            api_from:
              description: Where the API server's calls to the allocator come from.
              type: list
              elements: dict
            metrics_from:
              description: Who may read the metrics.
              type: list
              elements: dict
            ping_from:
              description: Who may call the ping service.
              type: list
              elements: dict
            egress:
              description:
                - Egress rules for the controller and the allocator, as a NetworkPolicy lists them. They must allow the
                  API server. If you leave this out, the policies say nothing about egress.
              type: list
              elements: dict
        control_plane_host_supervisor:
          description:
            - V(systemd) installs units, and V(none) starts plain processes.
            - V(auto) uses systemd where it runs, for root or for a user with lingering on.
          type: str
          choices: [auto, systemd, none]
          default: auto
        control_plane_host_api_name:
          description:
            - The DNS name under which the API server reaches the target.
            - Without it the V(host) runtime does not serve C(GameServerAllocation).
          type: str
          default: ""
        control_plane_host_peer_address:
          description:
            - The address at which other allocators reach this host.
            - Defaults to O(control_plane_host_address), and is required if that is V(0.0.0.0) or V(::).
          type: str
          default: ""
        control_plane_host_state:
          description:
            - V(stopped) stops the target's services, deletes their credential files and removes the APIService. Game
              servers stay.
          type: str
          choices: [started, stopped]
          default: started
        control_plane_host_dir:
          description: The target's folder for the services' credentials (mode 0600), process records and logs.
          type: path
          default: ~/.local/state/muster/services
        control_plane_host_python:
          description: The interpreter that has C(muster-agones). Defaults to the one that Ansible uses on the target.
          type: path
        control_plane_host_address:
          description:
            - The address that the services listen on.
            - V(::) is every address of both IP families, and V(0.0.0.0) every IPv4 address.
          type: str
          default: 127.0.0.1
        control_plane_host_environment:
          description: The services' environment variables. They inherit no others.
          type: dict
          default: {}
        control_plane_host_controllers:
          description: One entry for each controller replica. One leads and the others stand by.
          type: list
          elements: dict
          default:
            - health_port: 8110
          options:
            health_port:
              description: The port of C(/live) and C(/ready).
              type: int
              required: true
        control_plane_host_allocators:
          description: One entry for each allocator replica.
          type: list
          elements: dict
          default:
            - http_port: 8120
              health_port: 8121
              api_port: 8122
          options:
            api_port:
              description: The port for the API server, which calls the first replica that has one.
              type: int
            http_port:
              description: The port of REST and gRPC.
              type: int
              required: true
            health_port:
              description: The port of C(/live) and C(/ready).
              type: int
              required: true
        control_plane_host_pings:
          description: One entry for each ping replica.
          type: list
          elements: dict
          default: []
          options:
            http_port:
              description: The port that answers HTTP.
              type: int
              required: true
            udp_port:
              description: The port that echoes UDP.
              type: int
              required: true
            health_port:
              description: The port of C(/live) and C(/ready).
              type: int
              required: true

  upgrade:
    short_description: Upgrade Muster's control plane in place
    description:
      - Checks the games' SDKs, updates the CRDs and rolls the services. An unhealthy release is rolled back.
      - Give it the same variables that you installed with.
    author: The Muster authors
    options:
      <<: *options
      control_plane_sdk_accept: &sdk_accept
        description: The worst verdict of M(muster.agones.sdk_compatibility_info) that lets the run go on.
        type: str
        choices: [guaranteed, at_risk, broken]
        default: at_risk
      control_plane_sdk_version: &sdk_version
        description:
          - The Agones SDK version that your games were built with. Put it in quotes.
          - Defaults to the version of each fleet's oldest sidecar.
        type: str
      control_plane_sdk_methods: &sdk_methods
        description: The SDK methods that the games call. Defaults to all that are stable or beta.
        type: list
        elements: str
      control_plane_upgrade_fleets:
        description:
          - Whether to roll each Fleet that has a Pod with another sidecar. Running matches keep their sidecar.
          - The role does so by setting the annotation C(muster/sidecar-image) on the Fleet's template.
        type: bool
        default: false
      control_plane_upgrade_fleet_timeout:
        description: Seconds to wait for each Fleet.
        type: int
        default: 600

  takeover:
    short_description: Replace Agones' control plane with Muster's
    description:
      - Stops Agones' controllers, removes its webhooks and installs Muster. Fleets, servers and matches stay.
    author: The Muster authors
    options:
      <<: *options
      control_plane_sdk_accept: *sdk_accept
      control_plane_sdk_version: *sdk_version
      control_plane_sdk_methods: *sdk_methods
      control_plane_takeover_stopped_by_hand:
        description: Set this if Agones' controllers are not Deployments and you have stopped them yourself.
        type: bool
        default: false

  uninstall:
    short_description: Remove Muster's control plane
    description:
      - Removes the autoscalers, Fleets and game servers, then everything that the role installed.
    author: The Muster authors
    options:
      <<: *common
      control_plane_image:
        description: Uninstalling does not need an image.
        type: str
      control_plane_uninstall_matches:
        description:
          - What to do if a server is Allocated or Reserved. V(refuse) fails and changes nothing, V(wait) waits for the
            matches, and V(force) ends them.
        type: str
        choices: [refuse, wait, force]
        default: refuse
      control_plane_uninstall_matches_timeout:
        description:
          - Seconds to wait for matches to end. After that the run fails, and leaves Muster installed with the fleets at
            0.
        type: int
        default: 3600
      control_plane_uninstall_keep_servers:
        description:
          - Whether to remove only the control plane. Fleets, servers, the sidecars' account and the eviction budget
            stay.
          - O(control_plane_uninstall_matches) then applies only to a Fleet or set that is being deleted, because
            Kubernetes would remove its servers once Muster has gone.
        type: bool
        default: false
      control_plane_uninstall_purge:
        description: Whether to delete the CRDs too, and with them the allocation policies.
        type: bool
        default: false
