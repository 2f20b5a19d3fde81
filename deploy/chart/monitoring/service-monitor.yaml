# The job label is the Service's name: syncgate.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: syncgate
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: syncgate
  endpoints:
    - port: metrics
      path: /metrics
      interval: 30s
