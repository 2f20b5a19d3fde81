apiVersion: v1
kind: ServiceAccount
metadata:
  name: syncgate
  namespace: syncgate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: syncgate
  namespace: syncgate
rules:
  # Pending syncs.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  # The server makes its Secret by an apply, so resourceNames confines create too.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [syncgate-credentials]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: syncgate
  namespace: syncgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: syncgate}
subjects:
  - {kind: ServiceAccount, name: syncgate, namespace: syncgate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: syncgate
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [syncgate]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: syncgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: syncgate}
subjects:
  - {kind: ServiceAccount, name: syncgate, namespace: syncgate}
---
# Bind this to whoever keeps syncs pending.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: syncgate-stager
rules:
  - apiGroups: [syncgate.io]
    resources: [syncs]
    verbs: [get, update, delete]
