---
type: object
# Unknown fields are kept, so that a downgrade of this schema loses nothing that a newer release wrote.
x-kubernetes-preserve-unknown-fields: true
default: {}
properties:
  state:
    type: string
    default: PortAllocation
    # Go clients send an empty state when they create a server.
    enum:
      - ""
      - PortAllocation
      - Creating
      - Starting
      - Scheduled
      - RequestReady
      - Ready
      - Reserved
      - Allocated
      - Shutdown
      - Error
      - Unhealthy
  address: {type: string}
  nodeName: {type: string}
  addresses:
    type: array
    nullable: true
    items:
      type: object
      x-kubernetes-preserve-unknown-fields: true
      properties:
        type: {type: string}
        address: {type: string}
  ports:
    type: array
    nullable: true
    items:
      type: object
      x-kubernetes-preserve-unknown-fields: true
      properties:
        name: {type: string}
        port: {type: integer}
  reservedUntil: {type: string, format: date-time, nullable: true}
  counters:
    type: object
    nullable: true
    maxProperties: 1000
    additionalProperties:
      type: object
      x-kubernetes-preserve-unknown-fields: true
      properties:
        count: &amount {type: integer, format: int64, minimum: 0}
        capacity: *amount
  lists:
    type: object
    nullable: true
    maxProperties: 1000
    additionalProperties:
      type: object
      x-kubernetes-preserve-unknown-fields: true
      properties:
        capacity: {type: integer, minimum: 0, maximum: 1000}
        values: {type: array, maxItems: 1000, x-kubernetes-list-type: set, items: {type: string}, default: []}
  players:
    type: object
    nullable: true
    x-kubernetes-preserve-unknown-fields: true
    properties:
      count: *amount
      capacity: *amount
      ids: {type: array, nullable: true, items: {type: string}}
  eviction:
    type: object
    x-kubernetes-preserve-unknown-fields: true
    properties:
      safe: {type: string, enum: [Never, OnUpgrade, Always]}
  immutableReplicas: {type: integer, minimum: 1, maximum: 1, default: 1}
