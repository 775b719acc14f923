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
        verbs: [list, watch]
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
      # For its metrics, which name only Fleets that exist.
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

__control_plane_label_pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\Z'

__control_plane_host_ports: >-
  {{ (control_plane_host_controllers + control_plane_host_allocators)
     | map('dict2items') | flatten | map(attribute='value') | map('int') }}

__control_plane_api_templates: "{{ query('ansible.builtin.fileglob', role_path ~ '/templates/api/*.yml.j2') | sort }}"
__control_plane_access_templates: >-
  {{ query('ansible.builtin.fileglob', role_path ~ '/templates/access/*.yml.j2') | sort }}
