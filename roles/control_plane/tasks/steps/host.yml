---
- name: Run or stop the services on this host
  muster.agones.internal_host_services:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    dir: "{{ control_plane_host_dir }}"
    python: "{{ control_plane_host_python | default(omit) }}"
    supervisor: "{{ control_plane_host_supervisor }}"
    variables: "{{ {'MUSTER_TLS_ENDORSEMENTS': 'secrets/muster-endorsements'} | combine(control_plane_host_environment) }}"
    namespace: "{{ control_plane_namespace }}"
    address: "{{ control_plane_host_address }}"
    mounts: "{{ __control_plane_mounts }}"
    sources: "{{ __control_plane_mount_sources }}"
    services: >-
      {{ (lookup('ansible.builtin.template', 'host/services.yml.j2') | from_yaml or []) if __control_plane_run else [] }}
    wait_timeout: "{{ control_plane_wait_timeout }}"
  when: control_plane_runtime == 'host'
