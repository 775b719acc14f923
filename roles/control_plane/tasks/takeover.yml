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
  check_mode: true
  diff: false
  changed_when: false
  register: __control_plane_agones

# The last step deletes this trial Deployment, along with every other object that it does not list.
- name: Check that the image runs, while Agones still serves
  muster.agones.internal_apply:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    part: services
    manifests: "{{ query('ansible.builtin.template', 'namespaces.yml.j2', 'cluster/deployments.yml.j2') }}"
    wait_timeout: "{{ control_plane_wait_timeout }}"
  vars:
    __control_plane_trial: true
  when: control_plane_runtime == 'cluster' and __control_plane_agones.removed | length > 0

- name: Check that this host can run the services, while Agones still serves
  ansible.builtin.import_tasks: steps/host.yml
  vars:
    __control_plane_run: true
  check_mode: true
  diff: false
  when: __control_plane_agones.removed | length > 0

- name: Stop Agones' control plane
  muster.agones.internal_stop_agones:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    wait_timeout: "{{ control_plane_wait_timeout }}"

- name: Install
  ansible.builtin.import_tasks: steps/install.yml
