---
# The schemas of a FleetAutoscaler's policies and status. Go clients send 0 or "" for what is not set.
shapes:
  amount: &amount {type: integer, format: int64, minimum: 0}
  replicas: &replicas {type: integer, minimum: 0, maximum: 2147483647}
  max_replicas: &max_replicas {type: integer, minimum: 1, maximum: 2147483647}
  buffer_size: &buffer_size
    description: A whole number from 1, or a percentage of the whole from 1% to 99%.
    x-kubernetes-int-or-string: true
    minimum: 1
    pattern: ^[1-9][0-9]?%$
  ordered_replicas: &ordered_replicas
    rule: self.?minReplicas.orValue(0) <= self.maxReplicas
    fieldPath: .minReplicas
    message: lower it to maxReplicas or less
  capacity: &capacity
    type: object
    required: [key, bufferSize, maxCapacity]
    properties:
      key: {type: string, minLength: 1, maxLength: 253}
      bufferSize: *buffer_size
      minCapacity: *amount
      maxCapacity: {type: integer, format: int64, minimum: 1}
    x-kubernetes-validations:
      - rule: self.?minCapacity.orValue(0) <= self.maxCapacity
        fieldPath: .minCapacity
        message: lower it to maxCapacity or less
      - rule: type(self.bufferSize) != int || self.bufferSize <= self.maxCapacity
        fieldPath: .maxCapacity
        message: raise it to bufferSize or more
      - rule: type(self.bufferSize) != int || self.?minCapacity.orValue(0) == 0 || self.minCapacity >= self.bufferSize
        fieldPath: .minCapacity
        message: use 0, or bufferSize or more
      - rule: type(self.bufferSize) == int || self.?minCapacity.orValue(0) >= 1
        fieldPath: .minCapacity
        message: use 1 or more, since a percentage of nothing is nothing
  endpoint: &endpoint
    type: object
    properties:
      url:
        type: string
        maxLength: 2048
        x-kubernetes-validations:
          - rule: isURL(self) && self.matches('^https?://[^/?#]')
            message: write it as http://HOST/PATH or https://HOST/PATH
      service:
        type: object
        required: [name, namespace]
        properties:
          name: &dns_label {type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
          namespace: *dns_label
          path: {type: string, maxLength: 2048}
          port: {type: integer, minimum: 1, maximum: 65535}
      caBundle: {description: The authorities to trust as PEM in base64., type: string, format: byte}
    x-kubernetes-validations:
      - rule: has(self.url) != has(self.service)
        message: give exactly one of url and service

# The settings of each type of policy. They are stored under the type's name in lower case.
policies:
  Buffer:
    type: object
    required: [bufferSize, maxReplicas]
    properties:
      bufferSize: *buffer_size
      minReplicas: *replicas
      maxReplicas: *max_replicas
    x-kubernetes-validations:
      - *ordered_replicas
      - rule: type(self.bufferSize) != int || self.bufferSize <= self.maxReplicas
        fieldPath: .maxReplicas
        message: raise it to bufferSize or more
      - rule: type(self.bufferSize) != int || self.?minReplicas.orValue(0) == 0 || self.minReplicas >= self.bufferSize
        fieldPath: .minReplicas
        message: use 0, or bufferSize or more
      - rule: type(self.bufferSize) == int || self.?minReplicas.orValue(0) >= 1
        fieldPath: .minReplicas
        message: use 1 or more, since a percentage of nothing is nothing
  Counter: *capacity
  List: *capacity
  Rate:
    description: A buffer that covers the allocations expected while a new server starts.
    type: object
    required: [maxReplicas]
    properties:
      minReplicas: *replicas
      maxReplicas: *max_replicas
      minBufferSize: {type: integer, minimum: 1, maximum: 2147483647, default: 2}
      maxBufferSize: *max_replicas
      windowSeconds: {type: integer, minimum: 1, maximum: 3600, default: 60}
      headroomPercent: {type: integer, minimum: 0, maximum: 1000, default: 100}
      initialStartupSeconds: {type: integer, minimum: 0, maximum: 3600, default: 10}
    x-kubernetes-validations:
      - *ordered_replicas
      - rule: "!has(self.maxBufferSize) || self.minBufferSize <= self.maxBufferSize"
        fieldPath: .maxBufferSize
        message: raise it to minBufferSize or more
  Webhook: *endpoint
  Wasm:
    type: object
    required: [from]
    properties:
      from: {type: object, required: [url], properties: {url: *endpoint}}
      function: {type: string, maxLength: 253, default: scale}
      config: {type: object, additionalProperties: {type: string}}
      hash: {description: The module's SHA-256 in hexadecimal., type: string, pattern: "^([0-9a-fA-F]{64})?$"}

schedule:
  between:
    type: object
    properties:
      start: &moment {type: string, format: date-time}
      end: *moment
    x-kubernetes-validations:
      - rule: "!has(self.start) || !has(self.end) || self.start <= self.end"
        fieldPath: .end
        message: use a time after start
  activePeriod:
    type: object
    properties:
      timezone:
        type: string
        maxLength: 64
        x-kubernetes-validations:
          - rule: "!self.contains(':') && self != 'Local' && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0"
            message: use an IANA time zone, such as Europe/Berlin
      startCron: {type: string, maxLength: 256}
      duration:
        type: string
        maxLength: 32
        x-kubernetes-validations:
          - rule: self.matches('^(0|([0-9]+([.][0-9]+)?(h|m|s|ms|us|µs|ns))*)$')
            message: use hours, minutes and seconds, such as 2h45m

# What each field of a cron expression may name.
cron_values:
  - "[0-5]?[0-9]"
  - "[01]?[0-9]|2[0-3]"
  - "0?[1-9]|[12][0-9]|3[01]"
  - "0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
  - "0?[0-7]|sun|mon|tue|wed|thu|fri|sat"

status:
  observedGeneration: *amount
  fleetName: {description: The Fleet that it holds. Absent while another autoscaler does., type: string}
  currentReplicas: *amount
  desiredReplicas: *amount
  lastScaleTime: {type: string, format: date-time, nullable: true}
  ableToScale: {type: boolean}
  scalingLimited: {type: boolean}
  lastAppliedPolicy: {type: string}
  rate:
    description: What a Rate policy measured, and made of it.
    type: object
    x-kubernetes-preserve-unknown-fields: true
    properties:
      allocationsPerSecond: {type: number, minimum: 0}
      startupSeconds: {type: number, minimum: 0}
      bufferSize: *amount
