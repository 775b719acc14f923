---
# The fields of a Pod template that Muster reads, and their types. [] stands for each item of a list.
# The policy muster-specs checks them when a template changes. In the CRD's schema they would slow every write.
pod:
  metadata.finalizers: list
  metadata.finalizers[]: string
  spec.hostname: string
  spec.nodeName: string
  spec.nodeSelector: map
  spec.restartPolicy: string
  spec.serviceAccount: string
  spec.serviceAccountName: string
  spec.terminationGracePeriodSeconds: number
  spec.volumes: list
  spec.volumes[]: map
  spec.tolerations: list
  spec.tolerations[]: map
  spec.tolerations[].key: string
  spec.tolerations[].operator: string
  spec.tolerations[].value: string
  spec.tolerations[].effect: string
  spec.tolerations[].tolerationSeconds: number
  spec.affinity: map
  spec.affinity.podAffinity: map
  spec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution: list
container:
  env: list
  env[]: map
  env[].name: string
  ports: list
  ports[]: map
  ports[].hostPort: number
  volumeMounts: list
  livenessProbe: map
  resources: map
  restartPolicy: string
