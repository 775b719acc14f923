---
- name: Check the settings and the cluster
  ansible.builtin.import_tasks: steps/check.yml
  vars:
    __control_plane_purpose: takeover

- name: Check the games' SDKs
  ansible.builtin.import_tasks: steps/sdks.yml

- name: Check that Muster's API holds everything that is stored, and that the cluster admits its objects
  muster.agones.internal_apply:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    manifests: >-
      {{ __control_plane_api + query('ansible.builtin.template', *__control_plane_access_templates) }}
  check_mode: true
  diff: false
  changed_when: false

- name: See what there is to stop
  muster.agones.internal_stop_agones:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    remove_monitors: "{{ __control_plane_layout.monitoring.service_monitors }}"
  check_mode: true
  diff: false
  changed_when: false
  register: __control_plane_agones

- name: Check that the image runs and that the API server reaches it, while Agones still serves
  ansible.builtin.import_tasks: steps/trial.yml
  vars:
    __control_plane_try_all_pods: "{{ __control_plane_agones.removed | length > 0 }}"

- name: Check that this host can run the services, while Agones still serves
  ansible.builtin.import_tasks: steps/host.yml
  vars:
    __control_plane_run: true
  check_mode: true
  diff: false
  when: __control_plane_agones.removed | length > 0

- name: Wait for the certificates that others issue, while Agones still serves
  ansible.builtin.import_tasks: steps/certificates.yml
  vars:
    __control_plane_validate_only: false
  when: __control_plane_mount_sources | length > 0 and __control_plane_agones.removed | length > 0

# Stopping Agones erases some of what was read, such as its replicas.
- name: Store the carried settings for later runs
  muster.agones.internal_apply:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    manifests: "{{ query('ansible.builtin.template', 'namespaces.yml.j2') + [__control_plane_cluster.carried.manifest] }}"

- name: Stop Agones' control plane
  muster.agones.internal_stop_agones:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    remove_monitors: "{{ __control_plane_layout.monitoring.service_monitors }}"
    wait_timeout: "{{ control_plane_wait_timeout }}"

- name: Install
  ansible.builtin.import_tasks: steps/install.yml
