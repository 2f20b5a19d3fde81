# Serves the certificate in the Secret syncgate-tls. The components cert-manager and supplied-certificate include this.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: syncgate}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/0/args/6, value: --tls-name=syncgate.syncgate.svc}
      - {op: test, path: /spec/template/spec/containers/0/args/7, value: --tls-name=localhost}
      - {op: replace, path: /spec/template/spec/containers/0/args/6, value: --tls-cert=/etc/syncgate/tls/tls.crt}
      - {op: replace, path: /spec/template/spec/containers/0/args/7, value: --tls-key=/etc/syncgate/tls/tls.key}
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: syncgate, namespace: syncgate}
      spec:
        template:
          spec:
            containers:
              - name: syncgate
                volumeMounts:
                  - {name: tls, mountPath: /etc/syncgate/tls, readOnly: true}
            volumes:
              - name: tls
                secret: {secretName: syncgate-tls}
