{{- if .Values.argocd.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "syncgate.metadata" (list "syncgate-argocd") }}
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
{{ include "syncgate.binding" (list . "ClusterRole" "syncgate-argocd") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "syncgate.metadata" (list "syncgate-argocd" .Values.argocd.namespace) }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ quote .Values.argocd.serviceAccount }}]
    verbs: [impersonate]
---
{{ include "syncgate.binding" (list . "Role" "syncgate-argocd" .Values.argocd.namespace) }}
{{- end }}
