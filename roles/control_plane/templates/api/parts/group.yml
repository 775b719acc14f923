---
# What Fleets and GameServerSets have in common.
columns:
  - {name: Scheduling, type: string, jsonPath: .spec.scheduling}
  - {name: Desired, type: integer, jsonPath: .spec.replicas}
  - {name: Current, type: integer, jsonPath: .status.replicas}
  - {name: Allocated, type: integer, jsonPath: .status.allocatedReplicas}
  - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
  - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
subresources:
  status: {}
  scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.labelSelector}
template_metadata:
  type: object
  properties:
    labels: &texts {type: object, additionalProperties: {type: string}}
    annotations: *texts
    # Go clients send these fields, so they are accepted. Nothing reads them.
    name: {type: string}
    namespace: {type: string}
    generateName: {type: string}
    creationTimestamp: {type: string, nullable: true}
spec:
  scheduling:
    description: Packed fills nodes one by one, and empties the emptiest first. Distributed spreads servers out.
    type: string
    default: Packed
    # Go clients send an empty value for the default.
    enum: [Packed, Distributed, ""]
  allocationOverflow:
    description: Labels and annotations for the Allocated servers that exceed the replicas wanted.
    type: object
    nullable: true
    properties:
      labels: *texts
      annotations: *texts
  priorities:
    description: Which idle servers go first, by the free room of a counter or list.
    type: array
    nullable: true
    items:
      type: object
      required: [type, key]
      properties:
        type: {type: string, enum: [Counter, List]}
        key: {type: string}
        order: {type: string, enum: [Ascending, Descending], default: Ascending}
status:
  observedGeneration: &amount {type: integer, format: int64, minimum: 0}
  replicas: *amount
  readyReplicas: *amount
  reservedReplicas: *amount
  allocatedReplicas: *amount
  players:
    type: object
    nullable: true
    x-kubernetes-preserve-unknown-fields: true
    properties: {count: *amount, capacity: *amount}
  counters: &totals
    type: object
    nullable: true
    additionalProperties:
      type: object
      x-kubernetes-preserve-unknown-fields: true
      properties: {count: *amount, capacity: *amount, allocatedCount: *amount, allocatedCapacity: *amount}
  lists: *totals
  conditions:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [type]
    items:
      type: object
      x-kubernetes-preserve-unknown-fields: true
      required: [type, status]
      properties:
        type: {type: string}
        status: {type: string, enum: ["True", "False", Unknown]}
        reason: {type: string}
        message: {type: string}
        observedGeneration: *amount
        lastTransitionTime: {type: string, format: date-time}
