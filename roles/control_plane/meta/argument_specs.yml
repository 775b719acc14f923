---
argument_specs:
  main:
    short_description: Install Muster's control plane
    description:
      - Applies the CRDs, admission policies and service accounts, then runs the controller and the allocator.
      - Supports check mode and diff, on an empty cluster too. A second run changes nothing.
    author: The Muster authors
    options:
      control_plane_runtime:
        description:
          - Where the services run.
          - V(host) runs them as processes on the target, which must be Linux and have the Python package
            C(muster-agones).
        type: str
        choices: [host]
        required: true
      control_plane_kubeconfig:
        description:
          - The path, on the target, of a cluster administrator's kubeconfig.
          - Without it the role finds the cluster as the collection's modules do.
        type: str
      control_plane_context:
        description: The kubeconfig's context.
        type: str
      control_plane_namespace:
        description: The namespace of the services' accounts and leases.
        type: str
        default: muster-system
      control_plane_game_namespaces:
        description:
          - The namespaces that hold game servers. Each is created if need be, and gets the sidecar's account and the
            budget that keeps game servers from being evicted.
          - A namespace that leaves the list keeps them, since matches may still run there.
        type: list
        elements: str
        default: [default]
      control_plane_port_ranges:
        description: The host ports for game servers, as C([MIN, MAX]) by name. One must be named C(default).
        type: dict
        default:
          default: [7000, 8000]
      control_plane_sidecar_image:
        description: The image of the sidecar in each game server's Pod, Muster's or Agones' C(agones-sdk).
        type: str
        default: muster:0.1.0
      control_plane_player_tracking:
        description: Allows C(spec.players), and the SDK's alpha player methods in Pods that are created from now on.
        type: bool
        default: false
      control_plane_wait_timeout:
        description: Seconds to wait for each CRD, the policies, each token and each service.
        type: int
        default: 120
      control_plane_host_state:
        description: V(stopped) stops the target's services, and leaves the cluster and its game servers alone.
        type: str
        choices: [started, stopped]
        default: started
      control_plane_host_dir:
        description: The target's folder for the services' credentials, process records and logs.
        type: path
        default: ~/.local/state/muster/services
      control_plane_host_python:
        description: The interpreter that has C(muster-agones). Defaults to the one that Ansible uses on the target.
        type: path
      control_plane_host_address:
        description:
          - The address that the services listen on.
          - The allocator speaks plain HTTP and does not authenticate, so whoever reaches it can allocate.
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
        options:
          http_port:
            description: The port of the REST API.
            type: int
            required: true
          health_port:
            description: The port of C(/live) and C(/ready).
            type: int
            required: true
