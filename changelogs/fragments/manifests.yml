minor_changes:
  - manifests - this new module applies every Agones object in some files or a folder, and can prune the fleets and autoscalers that have left.
