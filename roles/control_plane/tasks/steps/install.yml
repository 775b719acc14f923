---
- name: Apply the API, its policies and the accounts
  muster.agones.internal_apply:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    manifests: >-
      {{ query('ansible.builtin.template', 'namespaces.yml.j2')
         + __control_plane_api
         + query('ansible.builtin.template', 'policy-probe.yml.j2', *__control_plane_access_templates) }}
    until_refused:
      words: "{{ __control_plane_revision }}"
      definition:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: muster-policy-probe
          namespace: "{{ control_plane_namespace }}"
          labels:
            muster/policy-probe: "true"
    wait_timeout: "{{ control_plane_wait_timeout }}"
  vars:
    __control_plane_revision: "{{ (__control_plane_api | join | hash('sha256'))[:16] }}"
  when: __control_plane_started

- name: The allocator's Secrets
  ansible.builtin.import_tasks: steps/policy_secrets.yml
  when: __control_plane_started

- name: Certificates
  ansible.builtin.import_tasks: steps/certificates.yml
  vars:
    __control_plane_validate_only: false
  when: __control_plane_started and __control_plane_mounts | length > 0

- name: Host services
  ansible.builtin.import_tasks: steps/host.yml
  vars:
    __control_plane_run: "{{ __control_plane_started }}"

- name: Preflight, so that a stop on a host never removes Deployments
  ansible.builtin.import_tasks: steps/preflight.yml
  vars:
    __control_plane_purpose: leave
  when: not __control_plane_started

- name: Apply the services' objects
  muster.agones.internal_apply:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    part: services
    prune: true
    manifests: "{{ __control_plane_service_manifests }}"
    wait_timeout: "{{ control_plane_wait_timeout }}"

- name: Former certificates
  ansible.builtin.import_tasks: steps/issued_leftovers.yml
  when: __control_plane_started
