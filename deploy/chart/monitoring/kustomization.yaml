# The chart and the monitoring component share these files. They lie here because a chart reads only its own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: syncgate
resources:
  - service-monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: syncgate-dashboard
    files: [syncgate.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
labels:
  - pairs:
      app.kubernetes.io/name: syncgate
