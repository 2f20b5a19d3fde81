image:
  # Build the Dockerfile, push the image to your registry, and name it here.
  repository: syncgate
  # The default is the chart's appVersion.
  tag: ""
  # Names of Secrets.
  pullSecrets: []

replicas: 2

resources:
  requests: {cpu: 100m, memory: 256Mi}
  # No CPU limit: throttling would let a large check stall the API server's reviews.
  limits: {memory: 2Gi}

certificate:
  # managed: the server makes and renews it.
  # cert-manager: the chart's Issuers and Certificates make it.
  # supplied: you keep it in the Secret syncgate-tls, and give its CA as `ca`.
  source: managed
  # PEM, as from --set-file certificate.ca=ca.crt.
  ca: ""

webhook:
  # Fail makes the matching writes, and Argo CD's syncs, wait for syncgate.
  failurePolicy: Ignore
  # The API groups whose custom resources are reviewed.
  apiGroups: ["*"]
  # If not empty, the only namespaces whose objects are reviewed.
  namespaces: []
  # Never reviewed, besides kube-system, kube-node-lease and the release's namespace.
  exemptNamespaces: []
  # Writers to review although their right to stage is limited by resourceNames.
  writers: []

argocd:
  # Gates Argo CD's syncs. This gives syncgate all the rights of Argo CD's controller.
  enabled: false
  namespace: argocd
  # The default is https://argocd-server.NAMESPACE.svc.
  server: ""
  # The ServiceAccount that applies syncs.
  serviceAccount: argocd-application-controller
  # A Secret in the release's namespace, with the keys token and ca.crt.
  secret: syncgate-argocd

networkPolicy:
  enabled: true
  # Who may reach the TLS port, as NetworkPolicy peers. Empty means anyone. A list must include the API server.
  callers: []
  # The namespace that may reach the metrics port.
  metricsNamespace: monitoring
  # TCP ports that may be dialled on anything but a Pod. The API server's own port must be among them.
  egressPorts: [443, 6443, 8443, 9443]

monitoring:
  # A ServiceMonitor, a PrometheusRule, and a ConfigMap with a Grafana dashboard.
  enabled: false
  # Labels by which your Prometheus selects them.
  labels: {}

nodeSelector:
  kubernetes.io/os: linux
tolerations: []
priorityClassName: ""
podAnnotations: {}

extraArgs: []
extraVolumes: []
extraVolumeMounts: []
