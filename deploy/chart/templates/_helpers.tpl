{{/* A cluster has one syncgate, so names do not depend on the release's. */}}
{{- define "syncgate.labels" -}}
app.kubernetes.io/name: syncgate
{{- end }}

{{- define "syncgate.selector" -}}
matchLabels:
  {{- include "syncgate.labels" . | nindent 2 }}
{{- end }}

{{/* Takes a list: the name, and the namespace if the object has one. */}}
{{- define "syncgate.metadata" -}}
metadata:
  name: {{ first . }}
  {{- range rest . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "syncgate.labels" . | nindent 4 }}
{{- end }}

{{/* Binds a role to the server's ServiceAccount. Takes a list: the context, the role's kind, and its metadata's list. */}}
{{- define "syncgate.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
{{ include "syncgate.metadata" (slice . 2) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 1 }}, name: {{ index . 2 }}}
subjects:
  - {kind: ServiceAccount, name: syncgate, namespace: {{ quote (first .).Release.Namespace }}}
{{- end }}

{{/* The server fills in service.path, and the caBundle of a managed certificate. */}}
{{- define "syncgate.webhook" -}}
admissionReviewVersions: [v1]
matchPolicy: Equivalent
clientConfig:
  service: {name: syncgate, namespace: {{ quote .Release.Namespace }}, port: 8443}
  {{- if eq .Values.certificate.source "supplied" }}
  caBundle: {{ required "a supplied certificate needs its CA: --set-file certificate.ca=ca.crt" .Values.certificate.ca | b64enc }}
  {{- end }}
{{- end }}

{{- define "syncgate.namespaces" -}}
{{- $exempt := concat (list "kube-system" "kube-node-lease" .Release.Namespace) .Values.webhook.exemptNamespaces -}}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $exempt }}}
    {{- with .Values.webhook.namespaces }}
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
{{- end }}
