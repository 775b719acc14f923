# The values that the schemas share. Each allows only what a Go client can decode.
# The API server empties a stored mapping that stands where the schema wants something else, unless it keeps unknown fields.
shapes:
  - &any {x-kubernetes-preserve-unknown-fields: true}
  - &object {<<: *any, type: object}
  - &array {<<: *any, type: array}
  - &string {<<: *any, type: string}
  - &boolean {<<: *any, type: boolean}
  - &int32 {<<: *any, type: integer, minimum: -2147483648, maximum: 2147483647}
  - &int64 {<<: *any, type: integer}
  - &int_or_string {x-kubernetes-int-or-string: true, minimum: -2147483648, maximum: 2147483647}
  - &replicas {type: integer, minimum: 0, maximum: 2147483647}
  - &amount {type: integer, format: int64, minimum: 0}
  # The API server lets a list pass for text that has a format.
  - &no_list {minItems: 1, maxItems: 0}
  - &bytes {<<: [*string, *no_list], format: byte}
  # The format alone allows more than Go reads, such as a small z.
  - &time
    <<: [*string, *no_list]
    format: date-time
    pattern: ^[-0-9]{10}T[:0-9]{8}([.][0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$
  # A quantity is text or any number, 0.5 too. A CRD has no type for that, so this rules out everything else.
  - &text_or_number {<<: [*any, *no_list], not: {enum: [true, false]}, minProperties: 1, maxProperties: 0}
  - &quantity
    <<: *text_or_number
    pattern: ^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,3}|[numkMGTPE]|[KMGTPE]i)?$
  - &quantity_from_zero
    <<: *text_or_number
    pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,3}|[numkMGTPE]|[KMGTPE]i)?$
    minimum: 0
  # The API server accepts a rule only if it can bound its cost, so whatever a rule walks through has a largest size.
  - &texts {type: object, maxProperties: 4096, additionalProperties: {type: string}}
  - &labels
    type: object
    maxProperties: 4096
    additionalProperties: {type: string, maxLength: 63, pattern: "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$"}
    x-kubernetes-validations:
      - rule: "!self.exists(k, format.qualifiedName().validate(k).hasValue())"
        messageExpression: >-
          'the key %s is not valid; use at most 63 letters, digits, -, _ or ., starting and ending with a letter or digit'
          .format([self.filter(k, format.qualifiedName().validate(k).hasValue())[0]])
  - &annotation_keys
    rule: "!self.exists(k, format.qualifiedName().validate(k.lowerAscii()).hasValue())"
    messageExpression: >-
      'the key %s is not valid; use at most 63 letters, digits, -, _ or ., starting and ending with a letter or digit'
      .format([self.filter(k, format.qualifiedName().validate(k.lowerAscii()).hasValue())[0]])
  - &annotations {<<: *texts, x-kubernetes-validations: [*annotation_keys]}
