apiVersion: v1
kind: Service
{{ include "syncgate.metadata" (list "syncgate" .Release.Namespace) }}
spec:
  selector:
    {{- include "syncgate.labels" . | nindent 4 }}
  ports:
    - {name: https, port: 8443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "syncgate.metadata" (list "syncgate" .Release.Namespace) }}
spec:
  podSelector:
    {{- include "syncgate.selector" . | nindent 4 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: https, protocol: TCP}
      {{- with .Values.networkPolicy.callers }}
      from: {{ toJson . }}
      {{- end }}
    - ports:
        - {port: metrics, protocol: TCP}
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .Values.networkPolicy.metricsNamespace }}
  egress:
    - to:
        - namespaceSelector: {}
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        {{- range .Values.networkPolicy.egressPorts }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
{{- end }}
