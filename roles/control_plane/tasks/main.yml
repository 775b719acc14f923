---
- name: Check the settings
  ansible.builtin.assert:
    that: __control_plane_problems == ''
    fail_msg: "{{ __control_plane_problems }}"
    quiet: true
  vars:
    __control_plane_problems: "{{ lookup('ansible.builtin.template', 'problems.txt.j2') | default('', true) | trim }}"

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
    __control_plane_api: "{{ query('ansible.builtin.template', *__control_plane_api_templates) }}"
    __control_plane_revision: "{{ (__control_plane_api | join | hash('sha256'))[:16] }}"
  when: control_plane_runtime != 'host' or control_plane_host_state == 'started'

- name: Run the services on this host
  muster.agones.internal_host_services:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    dir: "{{ control_plane_host_dir }}"
    python: "{{ control_plane_host_python | default(omit) }}"
    variables: "{{ control_plane_host_environment }}"
    namespace: "{{ control_plane_namespace }}"
    address: "{{ control_plane_host_address }}"
    services: >-
      {{ (lookup('ansible.builtin.template', 'host/services.yml.j2') | from_yaml or [])
         if control_plane_host_state == 'started' else [] }}
    wait_timeout: "{{ control_plane_wait_timeout }}"
  when: control_plane_runtime == 'host'
