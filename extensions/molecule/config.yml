---
# What every scenario starts from: a sandbox of its own, without a control plane, and testinfra.
# Molecule's prerun would install a copy of the collection that shadows the working tree.
prerun: false
driver:
  name: default
  options:
    managed: false
    ansible_connection_options:
      ansible_connection: local
platforms:
  - name: localhost
provisioner:
  name: ansible
  playbooks:
    create: ../shared/create.yml
    destroy: ../shared/destroy.yml
  env:
    ANSIBLE_PIPELINING: "true"
    MUSTER_SANDBOX: ${MOLECULE_EPHEMERAL_DIRECTORY}/sandbox
    KUBECONFIG: ${MOLECULE_EPHEMERAL_DIRECTORY}/sandbox/kubeconfig
    K8S_AUTH_KUBECONFIG: ${MOLECULE_EPHEMERAL_DIRECTORY}/sandbox/kubeconfig
    # Inherited values would override the kubeconfig.
    K8S_AUTH_HOST: ""
    K8S_AUTH_CONTEXT: ""
    K8S_AUTH_API_KEY: ""
    K8S_AUTH_PROXY: ""
    MUSTER_ALLOCATOR_URL: ""
  inventory:
    group_vars:
      all:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
        sandbox_options: {node_count: 3, install: false}
verifier:
  name: testinfra
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
