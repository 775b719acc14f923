---
- name: Judge the games' SDKs against the new sidecar
  muster.agones.sdk_compatibility_info:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    all_namespaces: true
    target_version: "{{ __control_plane_sdk_target }}"
    sdk_version: "{{ control_plane_sdk_version | default(omit) }}"
    methods: "{{ control_plane_sdk_methods | default(omit) }}"
  register: __control_plane_sdks

- name: Require SDKs that keep working
  ansible.builtin.assert:
    that: __control_plane_sdks.verdict not in __control_plane_refused
    success_msg: "The verdict on the games' SDKs: {{ __control_plane_sdks.verdict or 'there are no games' }}."
    fail_msg: "{{ lookup('ansible.builtin.template', 'sdk-problems.txt.j2') }}"
  vars:
    __control_plane_refused: >-
      {{ {'guaranteed': ['at_risk', 'broken'], 'at_risk': ['broken'], 'broken': []}[control_plane_sdk_accept] }}
