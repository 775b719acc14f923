minor_changes:
  - manifests - this new module applies every Agones object in some files or a folder, and can prune the fleets and autoscalers that have left.
  - modules - a key that a manifest gives twice is no longer refused. As with kubectl the last counts, and the task warns.
bugfixes:
  - modules - manifests may hold numbers such as ``1e+06``, several JSON objects in a row, ``y`` and ``n``, and an anchor that is defined again.
  - modules - a ``!!binary`` value is decoded, and a quantity such as ``0x10`` or ``010`` is read, as by kubectl.
  - kubeconfig - ``as-uid`` and ``as-user-extra`` are honoured, and a name or token that looks like a date or a number stays as it is written.
