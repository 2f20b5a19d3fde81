# Lets deploy/components/cert-manager include this folder's manifest.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cert-manager.yaml
labels:
  - pairs:
      app.kubernetes.io/name: syncgate
