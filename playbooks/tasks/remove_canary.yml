---
# The test match is found by its request id. A label would stay on a server that its game reuses for real players.
- name: Look for the test match
  muster.agones.allocation:
    fleet: "{{ _canary_name }}"
    namespace: "{{ _canary_namespace }}"
    request_id: "{{ _canary_request }}"
  check_mode: true
  register: _canary_held
  failed_when: _canary_held.outcome | default(none) not in ['Allocated', 'UnAllocated']

- name: End the test match, and no other
  muster.agones.gameserver_patch:
    name: "{{ _canary_held.gameserver.name }}"
    namespace: "{{ _canary_namespace }}"
    state: Shutdown
    force: true
  when: _canary_held.outcome == 'Allocated' and _canary_held is not changed

- name: Remove the canary's fleet
  muster.agones.fleet:
    name: "{{ _canary_name }}"
    namespace: "{{ _canary_namespace }}"
    state: absent
    wait: "{{ _canary_wait }}"
    wait_timeout: "{{ canary_timeout | default(omit) }}"
