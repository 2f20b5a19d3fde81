- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --argocd-server=https://argocd-server.argocd.svc
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --argocd-token-file=/etc/syncgate/argocd/token
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --argocd-ca=/etc/syncgate/argocd/ca.crt
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --argocd-as=system:serviceaccount:argocd:argocd-application-controller
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --argocd-namespace=argocd
