# You supply the Secret syncgate-tls. Your kustomization lists this component last, and gives it your CA:
#
#   secretGenerator:
#     - {name: syncgate-ca, namespace: syncgate, files: [ca.crt]}
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../certificate-files
replacements:
  - source: {kind: Secret, name: syncgate-ca, fieldPath: "data.[ca.crt]"}
    targets:
      - select: {kind: ValidatingWebhookConfiguration, name: syncgate}
        fieldPaths: [webhooks.*.clientConfig.caBundle]
        options: {create: true}
patches:
  - target: {kind: Secret, name: syncgate-ca}
    patch: |-
      apiVersion: v1
      kind: Secret
      metadata:
        name: syncgate-ca
        annotations:
          config.kubernetes.io/local-config: "true"
