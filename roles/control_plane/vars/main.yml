---
# Each service gets the account muster-NAME, with `cluster` rights everywhere and `system` rights in its own namespace.
__control_plane_services:
  controller:
    cluster:
      - apiGroups: [agones.dev]
        resources: [gameservers, gameserversets]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [agones.dev]
        resources: [fleets]
        verbs: [get, list, watch, patch]
      - apiGroups: [agones.dev]
        resources: [fleets/status, gameserversets/status]
        verbs: [patch]
      - apiGroups: [autoscaling.agones.dev]
        resources: [fleetautoscalers]
        verbs: [list, watch, patch]
      - apiGroups: [autoscaling.agones.dev]
        resources: [fleetautoscalers/status]
        verbs: [patch]
      # Some clusters ask for this right before an owner reference may block deletion.
      - apiGroups: [agones.dev]
        resources: [fleets/finalizers, gameserversets/finalizers, gameservers/finalizers]
        verbs: [update]
      - apiGroups: [""]
        resources: [pods]
        verbs: [get, list, watch, create, patch, delete]
      - apiGroups: [""]
        resources: [nodes]
        verbs: [get, list, watch]
      - apiGroups: [""]
        resources: [events]
        verbs: [create]
    system:
      - apiGroups: [coordination.k8s.io]
        resources: [leases]
        verbs: [get, create, update]
  allocator:
    cluster:
      # The allocator's metrics name only Fleets that exist, so it must know them.
      - apiGroups: [agones.dev]
        resources: [fleets]
        verbs: [list, watch]
      - apiGroups: [agones.dev]
        resources: [gameservers]
        verbs: [get, list, watch, patch]
      - apiGroups: [multicluster.agones.dev]
        resources: [gameserverallocationpolicies]
        verbs: [list, watch]
      - apiGroups: [""]
        resources: [nodes]
        verbs: [list, watch]
      # The allocator reports a server that a policy does not let it allocate.
      - apiGroups: [""]
        resources: [events]
        verbs: [create]
    system:
      - apiGroups: [coordination.k8s.io]
        resources: [leases]
        verbs: [get, create, update]

# What the sidecar may do, in each game namespace.
__control_plane_sdk_rules:
  - apiGroups: [agones.dev]
    resources: [gameservers]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]

__control_plane_labels:
  app.kubernetes.io/part-of: muster

# With these labels, the Services that Agones' chart made reach Muster's Pods after a takeover.
__control_plane_agones_labels:
  controller:
    agones.dev/role: controller
  allocator:
    multicluster.agones.dev/role: allocator

__control_plane_resources:
  controller:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  allocator:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  ping:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}

__control_plane_replicas:
  controller: "{{ control_plane_controller_replicas | int }}"
  allocator: "{{ control_plane_allocator_replicas | int }}"
  ping: "{{ control_plane_ping_replicas | int }}"

__control_plane_sidecar_image: "{{ control_plane_sidecar_image | default(control_plane_image) }}"
# The release of Agones whose SDK the sidecar serves: the tag of Agones' own image, else Muster's.
__control_plane_agones_version: 1.60.0
__control_plane_sdk_target: >-
  {{ __control_plane_sidecar_image | regex_findall('agones-sdk:v?([0-9]+[.][0-9]+)') | first
     | default(__control_plane_agones_version) }}
__control_plane_pull_secrets: >-
  {{ ['name'] | product(control_plane_image_pull_secrets) | batch(1) | map('items2dict', key_name=0, value_name=1) }}
__control_plane_assigned_user_ids: >-
  {{ 'security.openshift.io' in __control_plane_cluster.api_groups | default([])
     if control_plane_assigned_user_ids | default(none) is none else control_plane_assigned_user_ids | bool }}
__control_plane_started: "{{ control_plane_runtime == 'cluster' or control_plane_host_state == 'started' }}"
__control_plane_has_api: >-
  {{ control_plane_allocation_api | bool and (control_plane_runtime == 'cluster' or control_plane_host_api_name != '') }}

# The Secrets that an allocator reads as files.
__control_plane_mounts: >-
  {{ {'mtls': ['allocator-tls', 'allocator-client-ca'], 'tls': ['allocator-tls'], 'none': []}
       [control_plane_allocator_security]
     + (['muster-allocation-api-tls'] if __control_plane_has_api else []) }}

__control_plane_server_names: >-
  {{ (['localhost', '127.0.0.1', '::1']
      + (['muster-allocator.' ~ control_plane_namespace] | product(['', '.svc', '.svc.cluster.local']) | map('join')
         if control_plane_runtime == 'cluster'
         else [control_plane_host_peer_address or control_plane_host_address])
      + control_plane_allocator_names) | unique }}

# This lists only TCP ports, because a ping service may use one number for both UDP and HTTP.
__control_plane_host_ports: >-
  {{ (control_plane_host_controllers + control_plane_host_allocators + control_plane_host_pings)
     | map('dict2items') | flatten | rejectattr('key', 'eq', 'udp_port') | map(attribute='value') | map('int') }}
__control_plane_host_api_ports: >-
  {{ control_plane_host_allocators | selectattr('api_port', 'defined') | map(attribute='api_port') }}

# The mistakes that the argument specs cannot express. Python judges them, by the rules that the services use.
__control_plane_problems: "{{ __control_plane_settings | muster.agones.internal_settings_problems }}"
__control_plane_settings:
  purpose: "{{ __control_plane_purpose }}"
  started: "{{ __control_plane_started }}"
  namespace: "{{ control_plane_namespace }}"
  game_namespaces: "{{ control_plane_game_namespaces }}"
  port_ranges: "{{ control_plane_port_ranges }}"
  images:
    image: "{{ control_plane_image | default('unset') }}"
    sidecar_image: "{{ control_plane_sidecar_image | default('unset') }}"
  numbers:
    controller_replicas: "{{ control_plane_controller_replicas | int }}"
    allocator_replicas: "{{ control_plane_allocator_replicas | int }}"
    allocator_max_writes: "{{ control_plane_allocator_max_writes | int }}"
    controller_lease_seconds: "{{ control_plane_controller_lease_seconds | int }}"
    allocator_lease_seconds: "{{ control_plane_allocator_lease_seconds | int }}"
    ping_replicas: "{{ control_plane_ping_replicas | int }}"
    certificate_renew_days: "{{ control_plane_certificate_renew_days | int }}"
    certificate_overlap_days: "{{ control_plane_certificate_overlap_days | int }}"
  wait_timeout: "{{ control_plane_wait_timeout | int }}"
  allocator_security: "{{ control_plane_allocator_security }}"
  allocator_names: "{{ control_plane_allocator_names }}"
  client_cas: "{{ control_plane_client_cas }}"
  client_pairs: "{{ control_plane_client_pairs | bool }}"
  image_pull_secrets: "{{ control_plane_image_pull_secrets }}"
  uninstall_keep_servers: "{{ control_plane_uninstall_keep_servers | bool }}"
  uninstall_purge: "{{ control_plane_uninstall_purge | bool }}"
  host_address: "{{ control_plane_host_address }}"
  host_peer_address: "{{ control_plane_host_peer_address }}"
  host_api_name: "{{ control_plane_host_api_name }}"
  host_api_ports: "{{ __control_plane_host_api_ports }}"
  host_ports: "{{ __control_plane_host_ports }}"

__control_plane_api: "{{ query('ansible.builtin.template', *__control_plane_api_templates) }}"
__control_plane_api_templates: "{{ query('ansible.builtin.fileglob', role_path ~ '/templates/api/*.yml.j2') | sort }}"
__control_plane_access_templates: >-
  {{ query('ansible.builtin.fileglob', role_path ~ '/templates/access/*.yml.j2') | sort }}
