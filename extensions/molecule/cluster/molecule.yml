---
# The control plane and its games as real Pods. Only a command inside the sandbox's network reaches them, so this
# scenario creates nothing and runs under `muster sandbox run --nodes kubelet`: see `make molecule-cluster`.
provisioner:
  env:
    MUSTER_SANDBOX: ${MUSTER_SANDBOX}
    KUBECONFIG: ${MUSTER_SANDBOX}/kubeconfig
    K8S_AUTH_KUBECONFIG: ${MUSTER_SANDBOX}/kubeconfig
verifier:
  options:
    # The tests are the steps of one story.
    exitfirst: true
    durations: "12"
scenario:
  name: cluster
  test_sequence: [converge, idempotence, verify]
