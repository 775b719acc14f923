---
- name: Cluster
  ansible.builtin.import_tasks: steps/checks/cluster.yml
  vars:
    __control_plane_has_carried: false

# A run imports this file twice and skips one of the two, and a skipped task overwrites what it registers.
- name: Remember what the cluster serves
  ansible.builtin.set_fact:
    __control_plane_cluster: "{{ __control_plane_preflight }}"

- name: Take up the settings that were carried over from Agones
  ansible.builtin.include_tasks: steps/checks/carried.yml
  when: __control_plane_cluster.carried is not none
