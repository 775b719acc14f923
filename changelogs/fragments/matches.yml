---
minor_changes:
  - allocator, allocation - a request can wait for a server with ``waitSeconds``, and prefer or require the newest build with ``newestBuild``.
  - controller - a Fleet's ``status.demand`` shows waiting and refused requests. Buffer and Rate add servers for those that wait, and Rate counts refusals.
  - controller - the Rate policy takes ``minBufferSize`` 0, with which a Fleet sleeps at zero.
  - controller - ``muster/claim-seconds``, ``muster/empty-seconds``, ``muster/max-match-seconds`` and ``muster/max-idle-seconds`` limit a server's life.
  - match_limits - this new module applies those limits on a cluster that runs Agones.
  - match_info - this new module and ``muster why`` say why a match ended. Each end is logged, and one that the game did not choose is an Event.
  - control_plane - the allocator may now list GameServerSets, and patch the status of Fleets.
bugfixes:
  - controller - a match that ``gameserver_patch`` ends by making its server Ready or Reserved counts as ``forced``, not as ``reused``.
