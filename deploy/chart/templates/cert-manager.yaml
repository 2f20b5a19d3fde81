{{- if eq .Values.certificate.source "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "syncgate.metadata" (list "syncgate-root" .Release.Namespace) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "syncgate.metadata" (list "syncgate-ca" .Release.Namespace) }}
spec:
  isCA: true
  commonName: syncgate CA
  secretName: syncgate-ca
  duration: 43800h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: syncgate-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "syncgate.metadata" (list "syncgate-ca" .Release.Namespace) }}
spec:
  ca: {secretName: syncgate-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "syncgate.metadata" (list "syncgate" .Release.Namespace) }}
spec:
  secretName: syncgate-tls
  dnsNames: [syncgate.{{ .Release.Namespace }}.svc, localhost]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {name: syncgate-ca}
{{- end }}
