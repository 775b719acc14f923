---
- name: Check the settings and the cluster
  ansible.builtin.import_tasks: steps/check.yml
  vars:
    __control_plane_purpose: upgrade

- name: Check the games' SDKs
  ansible.builtin.import_tasks: steps/sdks.yml

- name: Trial
  ansible.builtin.import_tasks: steps/trial.yml

- name: Update the API and roll the services
  ansible.builtin.import_tasks: steps/install.yml

- name: Roll the fleets onto the new sidecar
  muster.agones.internal_roll_fleets:
    kubeconfig: "{{ control_plane_kubeconfig | default(omit) }}"
    context: "{{ control_plane_context | default(omit) }}"
    image: "{{ __control_plane_sidecar_image }}"
    wait_timeout: "{{ control_plane_upgrade_fleet_timeout }}"
  when: control_plane_upgrade_fleets | bool
