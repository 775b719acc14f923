---
# A Molecule scenario's create.yml needs only:  - import_playbook: muster.agones.molecule_create
#
# sandbox_options    optional, the options of `muster sandbox up`, such as {nodes: process, node_count: 2}
# existing_cluster   optional, {kubeconfig: PATH, context: NAME, allocator_url: URL}; no sandbox is then started
- name: Create
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Start a sandbox, or find the cluster
      ansible.builtin.import_tasks: tasks/molecule_step.yml
      vars:
        __molecule_step: create

    - name: Give the later steps muster_kubeconfig and muster_allocator_url
      vars:
        __molecule_site: "{{ __molecule_result.stdout | from_json }}"
        __molecule_variables:
          muster_kubeconfig: "{{ __molecule_site.kubeconfig }}"
          muster_allocator_url: "{{ __molecule_site.allocator_urls | first | default('') }}"
      ansible.builtin.copy:
        dest: "{{ lookup('ansible.builtin.env', 'MOLECULE_INVENTORY_FILE') | dirname }}/muster.json"
        content: "{{ {'all': {'vars': __molecule_variables}} | to_json }}"
        mode: "0600"
