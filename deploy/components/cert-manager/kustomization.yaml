# cert-manager makes the certificate, and puts its CA in the webhook configuration.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../../certs
components:
  - ../certificate-files
patches:
  - target: {kind: Certificate, name: syncgate}
    patch: |-
      - {op: add, path: /spec/dnsNames/-, value: localhost}
  - patch: |-
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingWebhookConfiguration
      metadata:
        name: syncgate
        annotations:
          cert-manager.io/inject-ca-from: syncgate/syncgate
