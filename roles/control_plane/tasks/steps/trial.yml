---
- name: Check that the Fleets would get their Pods with this sidecar
  muster.agones.internal_game_pods:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    sidecar: "{{ __control_plane_sidecar | to_json }}"

- name: Check that the cluster would take the services' objects and their Pods
  muster.agones.internal_apply:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    part: services
    manifests: "{{ __control_plane_service_manifests }}"
  check_mode: true
  diff: false
  changed_when: false
  when: control_plane_runtime == 'cluster' or control_plane_monitoring is truthy

- name: Try the services before anything changes
  muster.agones.internal_trial:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    namespace: "{{ control_plane_namespace }}"
    manifests: "{{ query('ansible.builtin.template', 'namespaces.yml.j2') + __control_plane_service_manifests }}"
    all_pods: "{{ __control_plane_try_all_pods | default(false) }}"
    address: "{{ control_plane_host_address }}"
    wait_timeout: "{{ control_plane_wait_timeout }}"
  # The trials of two hosts would use the same objects.
  throttle: 1
  register: __control_plane_tried

# Of several hosts, the API server calls only the one that control_plane_host_api_name names.
- name: Require that the API server reaches the allocator
  ansible.builtin.assert:
    that: "'' in ansible_play_batch | map('extract', hostvars, ['__control_plane_tried', 'unreachable']) | map('default', none)"
    fail_msg: "{{ __control_plane_tried.unreachable }}"
    quiet: true
