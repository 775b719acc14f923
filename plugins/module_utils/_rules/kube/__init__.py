"""Private. What holds for any Kubernetes object: shapes, selectors, patches, conditions, errors and kubeconfigs."""
