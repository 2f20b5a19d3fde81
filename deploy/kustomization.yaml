# The default install, in the namespace syncgate. A test holds it, and its components, equal to the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - network.yaml
  - deployment.yaml
  - webhook.yaml
labels:
  - pairs:
      app.kubernetes.io/name: syncgate
