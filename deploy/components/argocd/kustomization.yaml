# Turns on the Argo CD gate, for an Argo CD in the namespace argocd. It needs the Secret syncgate-argocd, with the keys
# token and ca.crt.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: syncgate}
    path: arguments.yaml
  - path: volume.yaml
  - target: {kind: ValidatingWebhookConfiguration, name: syncgate}
    path: webhook.yaml
