---
# ansible-playbook muster.agones.deploy_fleet -e fleet_src=arena.yml
#
# fleet_src           a manifest file on the controller; a relative path starts where the command is run
# fleet_definition    or the manifest itself
# fleet_name          or the name of a fleet that exists
# fleet_set_image     optional, the game's image or images by container name; overrides the manifest
# fleet_pre_pull      optional; true pulls new images onto the fleet's nodes before each rollout
# fleet_rollback      default false; true restores the earlier template if the wait fails
# fleet_kubeconfig    optional, a kubeconfig's path, which may be vaulted
# fleet_namespace     optional, overrides the manifest
# fleet_replicas      optional, overrides the manifest
# fleet_wait          default true
# fleet_wait_timeout  seconds, default 300
- name: Deploy a fleet
  hosts: localhost
  connection: local
  gather_facts: false
  module_defaults:
    group/muster.agones.all:
      kubeconfig: "{{ fleet_kubeconfig | expanduser | realpath if fleet_kubeconfig is defined else omit }}"
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Require one manifest
      ansible.builtin.assert:
        that:
          - fleet_definition is not defined or fleet_src is not defined
          - fleet_definition is defined or fleet_src is defined or fleet_name is defined
        fail_msg: Set either fleet_src (a manifest's path) or fleet_definition (a manifest), or else fleet_name.
        quiet: true

    - name: Apply the fleet
      muster.agones.fleet:
        definition: "{{ fleet_definition | default(omit) }}"
        # A module runs in its playbook's folder, which here is the collection's.
        src: "{{ fleet_src | expanduser | realpath if fleet_src is defined else omit }}"
        name: "{{ omit if fleet_definition is defined or fleet_src is defined else fleet_name }}"
        image: "{{ fleet_set_image | default(omit) }}"
        pre_pull: "{{ fleet_pre_pull | default(omit) }}"
        rollback: "{{ fleet_rollback | default(false) }}"
        namespace: "{{ fleet_namespace | default(omit) }}"
        replicas: "{{ fleet_replicas | default(omit) }}"
        wait: "{{ fleet_wait | default(true) }}"
        wait_timeout: "{{ fleet_wait_timeout | default(omit) }}"
      register: fleet_deployment
