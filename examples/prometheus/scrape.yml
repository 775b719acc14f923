---
# The scrape job for a Prometheus that runs in the cluster without the Prometheus Operator.
scrape_configs:
  - job_name: muster
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [muster-system]}
    relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: muster-(controller|allocator);http
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
      # Only Agones' dashboards need the rest. They look for these labels, and for Pods named agones-*.
      - action: labelmap
        regex: __meta_kubernetes_pod_label_(app|agones_dev_role|multicluster_agones_dev_role)
      - source_labels: [__meta_kubernetes_pod_name]
        regex: muster-(.+)
        replacement: agones-$1
        target_label: kubernetes_pod_name
