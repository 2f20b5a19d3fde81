apiVersion: v1
kind: Service
metadata:
  name: syncgate
  namespace: syncgate
spec:
  selector:
    app.kubernetes.io/name: syncgate
  ports:
    - {name: https, port: 8443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: syncgate
  namespace: syncgate
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: syncgate
  policyTypes: [Ingress, Egress]
  # These lists are atomic, so a protocol left to its default would show as a change under server-side apply.
  ingress:
    # No selector names the API server in every cluster. Each caller of this port must authenticate.
    - ports:
        - {port: https, protocol: TCP}
    - ports:
        - {port: metrics, protocol: TCP}
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
  egress:
    # Other webhooks, and Argo CD.
    - to:
        - namespaceSelector: {}
    # DNS, the API server, and webhooks on a host's network or outside the cluster.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}
        - {port: 8443, protocol: TCP}
        - {port: 9443, protocol: TCP}
