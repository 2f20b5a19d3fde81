# A long-lived CA, and a serving certificate from it. Since the CA stays, renewing the certificate leaves no gap.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: syncgate-root, namespace: syncgate}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: syncgate-ca, namespace: syncgate}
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
metadata: {name: syncgate-ca, namespace: syncgate}
spec:
  ca: {secretName: syncgate-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: syncgate, namespace: syncgate}
spec:
  secretName: syncgate-tls
  dnsNames: [syncgate.syncgate.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {name: syncgate-ca}
