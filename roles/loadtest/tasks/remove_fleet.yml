---
- name: Look for the fleet
  muster.agones.fleet_info:
    name: "{{ __loadtest_fleet }}"
    namespace: "{{ __loadtest_plan.fleet.metadata.namespace }}"
    query: '[0].metadata.labels."muster/loadtest"'
  register: __loadtest_mark

- name: Remove it, if this run made it
  when: __loadtest_mark.result | default(none) == __loadtest_fleet
  block:
    - name: Keep its servers from being replaced
      muster.agones.fleet:
        name: "{{ __loadtest_fleet }}"
        namespace: "{{ __loadtest_plan.fleet.metadata.namespace }}"
        replicas: 0

    # Only the test's own matches are ended. A matchmaker without a selector may have put real players on this fleet.
    - name: End the test's matches, if it broke off before it could
      muster.agones.gameserver:
        fleet: "{{ __loadtest_fleet }}"
        namespace: "{{ __loadtest_plan.fleet.metadata.namespace }}"
        selector:
          loadtest.muster/match: "true"
        state: absent
        force: true
      # A shared server has the label even if the test only joined someone's match.
      when: loadtest_report is none and loadtest_scenario != 'shared'

    - name: Remove the fleet
      muster.agones.fleet:
        name: "{{ __loadtest_fleet }}"
        namespace: "{{ __loadtest_plan.fleet.metadata.namespace }}"
        state: absent
        wait: true
        wait_timeout: "{{ loadtest_wait_timeout }}"
