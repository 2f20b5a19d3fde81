apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: syncgate-argocd
  labels:
    app.kubernetes.io/name: syncgate
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: syncgate-argocd
  labels:
    app.kubernetes.io/name: syncgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: syncgate-argocd}
subjects:
  - {kind: ServiceAccount, name: syncgate, namespace: syncgate}
---
# The wide right: a dry-run needs the verbs of the real write, so the gate acts as Argo CD's controller.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: syncgate-argocd
  namespace: argocd
  labels:
    app.kubernetes.io/name: syncgate
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [argocd-application-controller]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: syncgate-argocd
  namespace: argocd
  labels:
    app.kubernetes.io/name: syncgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: syncgate-argocd}
subjects:
  - {kind: ServiceAccount, name: syncgate, namespace: syncgate}
