---
# A GameServer's spec, also as a Fleet's or set's template. The controller fills in the defaults, so that a
# template is stored as it was written. Rules that span fields are in the policy muster-specs.
type: object
required: [template]
properties:
  template:
    description: The Pod. Its full schema would slow every write, so the API server checks it when the Pod is made.
    type: object
    required: [spec]
    properties:
      metadata:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          labels: {type: object, additionalProperties: {type: string}}
          annotations: {type: object, additionalProperties: {type: string}}
      spec:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        required: [containers]
        properties:
          containers:
            type: array
            minItems: 1
            items: &container
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [name]
              properties:
                name: {type: string}
          initContainers: {type: array, items: *container}
  container:
    description: The container that runs the game. Needed when there are several.
    type: string
    maxLength: 63
  ports:
    type: array
    nullable: true
    items:
      type: object
      properties:
        name: {type: string}
        portPolicy:
          description: Where the host port comes from. Dynamic by default.
          type: string
          enum: [Dynamic, Static, Passthrough, None]
        range: {description: The port range for Dynamic and Passthrough., type: string}
        protocol: {description: UDP by default., type: string, enum: [UDP, TCP, TCPUDP]}
        container: {description: The game's container by default., type: string}
        containerPort: &port {type: integer, minimum: 1, maximum: 65535}
        hostPort: *port
  health:
    type: object
    properties:
      disabled: {type: boolean}
      periodSeconds: &seconds {description: 5 by default., type: integer, minimum: 0, maximum: 2147483647}
      initialDelaySeconds: *seconds
      failureThreshold: {description: 3 by default., type: integer, minimum: 1, maximum: 2147483647}
  scheduling:
    description: Packed by default. A Fleet's or set's own value replaces its template's.
    type: string
    enum: [Packed, Distributed]
  sdkServer:
    type: object
    properties:
      logLevel: {type: string, enum: [Info, Debug, Error, Trace]}
      grpcPort: *port
      httpPort: *port
  eviction:
    type: object
    properties:
      safe: {description: When the Pod may be evicted. Never by default., type: string, enum: [Never, OnUpgrade, Always]}
  counters:
    description: Initial values. The live ones are in the status.
    type: object
    nullable: true
    maxProperties: 1000
    additionalProperties:
      type: object
      default: {}
      properties:
        count: {type: integer, format: int64, minimum: 0, default: 0}
        capacity: {type: integer, format: int64, minimum: 0, default: 1000}
  lists:
    description: Initial values. The live ones are in the status.
    type: object
    nullable: true
    maxProperties: 1000
    additionalProperties:
      type: object
      default: {}
      properties:
        capacity: {type: integer, minimum: 0, maximum: 1000, default: 1000}
        values: {type: array, maxItems: 1000, x-kubernetes-list-type: set, items: {type: string}, default: []}
  players:
    type: object
    nullable: true
    properties:
      initialCapacity: {type: integer, format: int64, minimum: 0}
  immutableReplicas:
    description: Always 1. It lets a PodDisruptionBudget cover the Pod.
    type: integer
    minimum: 1
    maximum: 1
    default: 1
