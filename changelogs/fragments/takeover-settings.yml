---
minor_changes:
  - takeover - read the running Agones, carry its settings over and list those that cannot be carried. Later runs use them in place of the defaults.
  - control_plane - a takeover now needs the rights to create and delete its trial's Pods and webhook.
  - control_plane - stop before any write if a namespace would refuse a Fleet's Pods because of the new sidecar.
bugfixes:
  - control_plane - keep the pull Secrets that others have put on the account ``agones-sdk``.
  - control_plane - find an API server that cannot reach the allocator's port before anything is installed or Agones is stopped, and leave nothing behind.
  - takeover - notice the chart's additional port ranges, which were dropped without a word.
