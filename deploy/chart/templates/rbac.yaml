apiVersion: v1
kind: ServiceAccount
{{ include "syncgate.metadata" (list "syncgate" .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "syncgate.metadata" (list "syncgate" .Release.Namespace) }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [syncgate-credentials]
    verbs: [get, create, patch]
---
{{ include "syncgate.binding" (list . "Role" "syncgate" .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "syncgate.metadata" (list "syncgate") }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [syncgate]
    verbs: [get, patch]
---
{{ include "syncgate.binding" (list . "ClusterRole" "syncgate") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "syncgate.metadata" (list "syncgate-stager") }}
rules:
  - apiGroups: [syncgate.io]
    resources: [syncs]
    verbs: [get, update, delete]
