# Add this to the kustomization of a sync engine, not to syncgate's own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: patch.yaml
