---
description: A number of warm game servers of one build, rolled when the build changes.
names: {kind: Fleet, plural: fleets, singular: fleet, shortNames: [flt]}
required: [template]
spec:
  replicas:
    description: Servers wanted. Allocated and Reserved ones count, and are never removed to reach it.
    type: integer
    minimum: 0
    maximum: 2147483647
    default: 0
  strategy:
    type: object
    default: {}
    properties:
      type: {type: string, enum: [RollingUpdate, Recreate], default: RollingUpdate}
      rollingUpdate:
        type: object
        default: {}
        properties:
          maxSurge: &bound
            x-kubernetes-int-or-string: true
            default: 25%
            x-kubernetes-validations:
              - rule: "type(self) == int ? self >= 1 : self.matches('^[1-9][0-9]?%$')"
                message: use a whole number from 1, or a percentage from 1% to 99%
          maxUnavailable: *bound
status:
  updatedReplicas: &amount {type: integer, format: int64, minimum: 0}
  totalAllocations: *amount
  allocations: *amount
  ledger:
    description: Private. What keeps totalAllocations exact as servers are deleted.
    type: object
    x-kubernetes-preserve-unknown-fields: true
    properties:
      retired: *amount
      counted: {type: array, items: {type: string}}
      version: {type: string, pattern: '^[0-9]{1,20}$'}
