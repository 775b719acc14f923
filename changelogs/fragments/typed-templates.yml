minor_changes:
  - control_plane - the CRDs know the type of every field of a Pod template, and still keep unknown fields.
  - control_plane - most causes of a refused Fleet or GameServer now have a ``field`` and a type. Some messages are worded differently.
  - control_plane - a set without a Fleet may change its template if it cannot start any server.
  - autoscaling - ``startCron`` accepts names such as ``@daily``, and intervals such as ``@every 90m``.
bugfixes:
  - control_plane - the role installs on Kubernetes 1.32.
  - control_plane - a value that a typed Go client cannot decode is refused, in any spec or status. Stored objects stay usable, and can be mended.
  - control_plane - a key of a Pod template with nothing under it, such as ``limits:``, is the same as leaving it out.
  - control_plane - an update that empties a Fleet's ``scheduling`` or a server's ``status.state`` is refused.
