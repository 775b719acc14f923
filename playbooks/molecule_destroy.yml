---
# A Molecule scenario's destroy.yml needs only:  - import_playbook: muster.agones.molecule_destroy
- name: Destroy
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Remove the scenario's sandbox
      ansible.builtin.import_tasks: tasks/molecule_step.yml
      vars:
        __molecule_step: destroy
