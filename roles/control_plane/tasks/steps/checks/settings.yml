---
- name: Check the settings
  ansible.builtin.assert:
    that: __control_plane_problems == []
    fail_msg: "{{ __control_plane_problems | join('\n') }}"
    quiet: true

- name: Check the supplied certificates
  ansible.builtin.import_tasks: steps/certificates.yml
  vars:
    __control_plane_validate_only: true
  when: >-
    control_plane_tls_cert is defined or control_plane_tls_key is defined or control_plane_tls_ca is defined
    or control_plane_client_cas | length > 0
    or (__control_plane_started and __control_plane_purpose in ['install', 'upgrade', 'takeover']
        and (__control_plane_mount_sources | length > 0 or control_plane_api_ca_injected | bool))
