# Runs syncgate in a sync engine's Pod, on its ServiceAccount, at https://localhost:8443. For another engine, change
# the workload's kind and name, and the name of the first container.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: argocd-application-controller
spec:
  template:
    spec:
      containers:
        - name: argocd-application-controller
          volumeMounts:
            - {name: syncgate-ca, mountPath: /var/run/syncgate, readOnly: true}
        - name: syncgate
          image: syncgate:0.1.0
          args:
            - serve
            - --listen=127.0.0.1:8443
            - --metrics-listen=0.0.0.0:8480
            - --managed-secret=$(POD_NAMESPACE)/syncgate-sidecar
            - --tls-name=localhost
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
          ports:
            - {name: syncgate, containerPort: 8480}
          # No readiness probe: it would take the engine out of service along with syncgate.
          livenessProbe:
            httpGet: {path: /healthz, port: syncgate}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: syncgate-ca
          secret:
            secretName: syncgate-sidecar
            optional: true # The server makes it, after the Pod has started.
            items:
              - {key: ca.crt, path: ca.crt}
