apiVersion: apps/v1
kind: Deployment
metadata:
  name: syncgate
  namespace: syncgate
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: syncgate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: syncgate
    spec:
      serviceAccountName: syncgate
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: syncgate
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: syncgate
      containers:
        - name: syncgate
          image: syncgate:0.1.0
          args:
            - serve
            - --listen=0.0.0.0:8443
            - --metrics-listen=0.0.0.0:8080
            - --state-namespace=syncgate
            - --managed-secret=syncgate/syncgate-credentials
            - --webhook-configuration=syncgate
            - --tls-name=syncgate.syncgate.svc
            - --tls-name=localhost # for kubectl port-forward
          ports:
            - {name: https, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            # No CPU limit: throttling would let a large check stall the API server's reviews.
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: syncgate
  namespace: syncgate
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: syncgate
