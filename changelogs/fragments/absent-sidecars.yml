bugfixes:
  - sidecar - a sidecar that is killed repeatedly or frozen no longer ends a match. The game's liveness probe never stops the game;
    the controller stops one whose pings have ended. Existing Pods keep their probe, and no Fleet is rolled.
  - controller - an idle server whose sidecar has been down for 15 seconds turns Unhealthy.
  - controller - a server no longer turns Ready while its Pod is Pending, when a drain could evict its match.
minor_changes:
  - sandbox - process nodes honour ``activeDeadlineSeconds``.
