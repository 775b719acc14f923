---
- name: End the test match, and no other
  muster.agones.gameserver:
    fleet: "{{ _canary_name }}"
    namespace: "{{ _canary_namespace }}"
    selector:
      muster/canary-match: "{{ _canary_of }}"
    state: absent
    force: true

- name: Remove the canary's fleet
  muster.agones.fleet:
    name: "{{ _canary_name }}"
    namespace: "{{ _canary_namespace }}"
    state: absent
    wait: "{{ _canary_wait }}"
    wait_timeout: "{{ canary_timeout | default(omit) }}"
