minor_changes:
  - modules - a local task runs inside Ansible's own process, whether or not it writes.
  - modules - ``src`` and ``kubeconfig`` are also found on the controller, and may be vaulted. A ``src`` that ends in ``.j2`` is rendered.
  - fleet - the new option ``image`` changes only images. The playbooks ``deploy_fleet`` and ``canary`` take ``fleet_name`` and ``fleet_set_image``.
  - deploy_fleet and canary playbooks - ``fleet_rollback`` undoes a failed rollout, and ``fleet_kubeconfig`` names a kubeconfig, which may be vaulted.
  - modules - a long wait or drain shows its progress on standard error, if the task runs inside Ansible.
  - modules - a module that is shipped to its host starts sooner.
  - gameserver - a wait for a server that crashes shows the end of the game's log.
  - fleet - the task warns if a template loses fields, and if an autoscaler overrides the option ``replicas``.
bugfixes:
  - fleet - a wait fails as soon as it is certain that the build cannot start, with the cause and the end of the game's log.
  - fleet - a wait no longer succeeds for a build of which no server has been Ready.
  - fleet - after a failed wait, ``fleet`` and ``fleets`` hold only names and numbers, so that Ansible's output shows the cause.
  - modules - a kubeconfig with a credential plugin may be saved in UTF-16, or follow an empty file in ``KUBECONFIG``.
