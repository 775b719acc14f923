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
        verbs: [get, list, watch, patch]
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
      # For its metrics, and to know which build is the newest.
      - apiGroups: [agones.dev]
        resources: [fleets, gameserversets]
        verbs: [list, watch]
      # It tells a Fleet of the requests that wait or were refused.
      - apiGroups: [agones.dev]
        resources: [fleets/status]
        verbs: [patch]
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

# What the sidecar may do, in each game namespace. Only Agones' own sidecar writes Events.
__control_plane_sdk_rules: >-
  {{ [{'apiGroups': ['agones.dev'], 'resources': ['gameservers'], 'verbs': ['list', 'watch', 'patch']}]
     + ([{'apiGroups': [''], 'resources': ['events'], 'verbs': ['create', 'patch']}]
        if 'agones-sdk' in __control_plane_sidecar_image else []) }}

__control_plane_labels:
  app.kubernetes.io/part-of: muster

# With these labels, the Services that Agones' chart made reach Muster's Pods after a takeover, and its dashboards
# find them.
__control_plane_agones_labels:
  controller:
    app: agones
    agones.dev/role: controller
  allocator:
    app: agones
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
__control_plane_sidecar:
  image: "{{ __control_plane_sidecar_image }}"
  resources: "{{ control_plane_sidecar_resources }}"
  securityContext: "{{ control_plane_sidecar_security_context }}"
  pullPolicy: "{{ control_plane_sidecar_image_pull_policy | default(none) }}"
  assignedUserIds: "{{ __control_plane_assigned_user_ids }}"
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
  {{ {'mtls': ['muster-endorsements', 'allocator-tls', 'allocator-client-ca'],
      'tls': ['muster-endorsements', 'allocator-tls'], 'none': []}[control_plane_allocator_security]
     + (['muster-allocation-api-tls'] if __control_plane_has_api else []) }}

# The Secrets that cert-manager is to keep, by the folder that each fills. Another issuer gets Secrets of other names,
# so that the change is a rollout.
__control_plane_issued: >-
  {{ dict([['allocator-tls', 'muster-allocator-' ~ __control_plane_issuer_id],
           ['muster-allocation-api-tls', 'muster-allocation-api-' ~ __control_plane_issuer_id]]
          | selectattr(0, 'in', __control_plane_mounts if control_plane_certificate_issuer else [])
          | rejectattr(0, 'in', __control_plane_kept)
          | rejectattr(0, 'in', ['allocator-tls'] if control_plane_tls_cert is defined else [])) }}
__control_plane_issuer_id: "{{ (control_plane_certificate_issuer | to_json(sort_keys=true) | hash('sha256'))[:8] }}"
__control_plane_kept: >-
  {{ dict([['allocator-tls', control_plane_tls_secret], ['allocator-client-ca', control_plane_client_ca_secret],
           ['muster-allocation-api-tls', control_plane_api_tls_secret]]
          | selectattr(0, 'in', __control_plane_mounts) | selectattr(1)) }}
# Any other folder is filled from the Secret of its own name.
__control_plane_mount_sources: "{{ __control_plane_issued | combine(__control_plane_kept) }}"
__control_plane_api_annotations: >-
  {{ ({'muster/ca-injected': 'true', 'cert-manager.io/inject-ca-from':
         control_plane_namespace ~ '/' ~ __control_plane_issued['muster-allocation-api-tls']}
      if 'muster-allocation-api-tls' in __control_plane_issued
      else {'muster/ca-injected': 'true'} if control_plane_api_ca_injected | bool else {})
     | combine(control_plane_api_annotations) }}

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

# The nested variables with their defaults filled in. _rules/install/layout/whole.py has the shape.
__control_plane_layout: "{{ __control_plane_layout_variables | muster.agones.internal_layout }}"
__control_plane_layout_variables:
  runtime: "{{ control_plane_runtime }}"
  game_namespaces: "{{ control_plane_game_namespaces }}"
  port_ranges: "{{ control_plane_port_ranges }}"
  allocator_security: "{{ control_plane_allocator_security }}"
  allocator_service_type: "{{ control_plane_allocator_service_type }}"
  ping_service_type: "{{ control_plane_ping_service_type }}"
  ping_replicas: "{{ control_plane_ping_replicas | int }}"
  pods: "{{ control_plane_pods }}"
  services: "{{ control_plane_services }}"
  service_accounts: "{{ control_plane_service_accounts }}"
  monitoring: "{{ control_plane_monitoring }}"
  network_policies: "{{ control_plane_network_policies }}"

# The mistakes that the argument specs cannot express. Python judges them, by the rules that the services use.
__control_plane_problems: "{{ __control_plane_settings | muster.agones.internal_settings_problems }}"
__control_plane_settings:
  purpose: "{{ __control_plane_purpose }}"
  started: "{{ __control_plane_started }}"
  namespace: "{{ control_plane_namespace }}"
  game_namespaces: "{{ control_plane_game_namespaces }}"
  port_ranges: "{{ control_plane_port_ranges }}"
  sidecar_resources: "{{ control_plane_sidecar_resources }}"
  sidecar_security_context: "{{ control_plane_sidecar_security_context }}"
  images:
    image: "{{ control_plane_image | default('unset') }}"
    sidecar_image: "{{ control_plane_sidecar_image | default('unset') }}"
  numbers:
    controller_replicas: "{{ control_plane_controller_replicas | int }}"
    allocator_replicas: "{{ control_plane_allocator_replicas | int }}"
    allocator_max_writes: "{{ control_plane_allocator_max_writes | int }}"
    controller_lease_seconds: "{{ control_plane_controller_lease_seconds | int }}"
    deadline_grace_seconds: "{{ control_plane_deadline_grace_seconds | int }}"
    allocator_lease_seconds: "{{ control_plane_allocator_lease_seconds | int }}"
    ping_replicas: "{{ control_plane_ping_replicas | int }}"
    ping_udp_rate_limit: "{{ control_plane_ping_udp_rate_limit | int }}"
    certificate_renew_days: "{{ control_plane_certificate_renew_days | int }}"
    certificate_overlap_days: "{{ control_plane_certificate_overlap_days | int }}"
  wait_timeout: "{{ control_plane_wait_timeout | int }}"
  allocator_security: "{{ control_plane_allocator_security }}"
  allocator_names: "{{ control_plane_allocator_names }}"
  client_cas: "{{ control_plane_client_cas }}"
  client_ca_secret: "{{ control_plane_client_ca_secret }}"
  client_pairs: "{{ control_plane_client_pairs | bool }}"
  image_pull_secrets: "{{ control_plane_image_pull_secrets }}"
  uninstall_keep_servers: "{{ control_plane_uninstall_keep_servers | bool }}"
  uninstall_purge: "{{ control_plane_uninstall_purge | bool }}"
  host_address: "{{ control_plane_host_address }}"
  host_peer_address: "{{ control_plane_host_peer_address }}"
  host_api_name: "{{ control_plane_host_api_name }}"
  host_api_ports: "{{ __control_plane_host_api_ports }}"
  host_ports: "{{ __control_plane_host_ports }}"
  annotations:
    allocator_service_annotations: "{{ control_plane_allocator_service_annotations }}"
    api_annotations: "{{ control_plane_api_annotations }}"
  layout: "{{ __control_plane_layout_variables }}"

__control_plane_api: "{{ query('ansible.builtin.template', *__control_plane_api_templates) }}"
__control_plane_api_templates: "{{ query('ansible.builtin.fileglob', role_path ~ '/templates/api/*.yml.j2') | sort }}"
__control_plane_access_templates: >-
  {{ query('ansible.builtin.fileglob', role_path ~ '/templates/access/*.yml.j2') | sort }}

# A run deletes the objects of the part `services` that are not among these.
__control_plane_service_manifests: >-
  {{ query('ansible.builtin.template', *(
       ['monitoring.yml.j2']
       + (['cluster/network-policies.yml.j2', 'cluster/services.yml.j2', 'cluster/deployments.yml.j2']
          if control_plane_runtime == 'cluster' else [])
       + (['allocation-api.yml.j2'] if __control_plane_has_api and __control_plane_started else []))) }}
