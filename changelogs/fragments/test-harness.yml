---
major_changes:
  - Add a test harness for your own fleets, in the extra ``testing``. ``muster init`` writes a repository with a Molecule
    scenario, the playbooks ``molecule_create`` and ``molecule_destroy`` manage its sandbox, and pytest gets the fixtures
    ``muster_cluster`` and ``muster_faults``.
minor_changes:
  - Add ``muster sandbox fault``, and the sandbox's options ``--node-labels`` and ``--owner``.
  - If no kubeconfig is named, ``muster status`` and ``muster loadtest`` use the running sandbox in ``MUSTER_SANDBOX``.
bugfixes:
  - A Fleet no longer deletes a restored GameServerSet whose servers still wait to be adopted.
