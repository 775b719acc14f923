---
# ansible-playbook muster.agones.doctor
#
# doctor_namespace         optional, only this namespace's fleets and servers
# doctor_stuck_after       seconds, default 300
# doctor_certificate_days  default 30
# doctor_fail_on           error (the default), warning or never
- name: Find what is wrong with the game servers
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    __doctor_severities: {error: [error], warning: [error, warning], never: []}
  tasks:
    - name: Check the settings
      ansible.builtin.assert:
        that: doctor_fail_on | default('error') in __doctor_severities
        fail_msg: doctor_fail_on must be error, warning or never.
        quiet: true

    - name: Examine the cluster
      muster.agones.cluster_info:
        namespace: "{{ doctor_namespace | default(omit) }}"
        stuck_after: "{{ doctor_stuck_after | default(omit) }}"
        certificate_days: "{{ doctor_certificate_days | default(omit) }}"
      register: doctor_report

    - name: Describe the cluster
      ansible.builtin.debug:
        msg:
          kubernetes: "{{ doctor_report.kubernetes_version }}"
          control_plane: "{{ doctor_report.control_plane }}"
          fleets: "{{ doctor_report.fleets }}"
          servers: "{{ doctor_report.states }}"

    - name: Show each finding
      ansible.builtin.debug:
        msg: ["{{ item.problem }}", "{{ item.advice }}"]
      loop: "{{ doctor_report.findings }}"
      loop_control:
        label: "{{ item.severity }}: {{ item.subject }}"

    - name: Give the verdict
      ansible.builtin.assert:
        that: __doctor_serious | length == 0
        fail_msg: "{{ __doctor_serious | length }} findings need attention; each is shown above with what to do."
        success_msg: "{{ doctor_report.findings | length }} findings."
      vars:
        __doctor_serious: >-
          {{ doctor_report.findings | selectattr('severity', 'in', __doctor_severities[doctor_fail_on | default('error')]) }}
