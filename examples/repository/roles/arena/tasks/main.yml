---
- name: Apply the fleet and its autoscaler
  muster.agones.manifests:
    kubeconfig: "{{ arena_kubeconfig }}"
    src: [fleet.yml.j2, autoscaler.yml.j2]
    wait: true
    rollback: true
