apiVersion: apps/v1
kind: Deployment
metadata:
  name: syncgate
  namespace: syncgate
spec:
  template:
    spec:
      containers:
        - name: syncgate
          volumeMounts:
            - {name: argocd, mountPath: /etc/syncgate/argocd, readOnly: true}
      volumes:
        - name: argocd
          secret: {secretName: syncgate-argocd}
