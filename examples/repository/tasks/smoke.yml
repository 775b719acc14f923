---
# Add a task that talks to your game. If any task here fails, the build is not rolled out.
- name: Require a port for the players
  ansible.builtin.debug:
    msg: "The canary listens at {{ canary_server | muster.agones.endpoint('game') }}"
