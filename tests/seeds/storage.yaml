apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce, ReadOnlyMany]
  storageClassName: fast
  selector: {matchLabels: {disk: ssd}}
  resources: {requests: {storage: 5Gi}, limits: {storage: 10Gi}}
  dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: filled}
spec:
  accessModes: [ReadWriteMany]
  volumeName: shared
  resources: {requests: {storage: 500M}}
  dataSourceRef: {apiGroup: example.com, kind: Archive, name: seed}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: driver}
spec:
  capacity: {storage: 5Gi}
  accessModes: [ReadWriteOncePod]
  persistentVolumeReclaimPolicy: Delete
  storageClassName: fast
  mountOptions: [noatime]
  claimRef: {namespace: shop, name: data}
  csi: {driver: disks.example.com, volumeHandle: disk-1, volumeAttributes: {tier: fast}, nodePublishSecretRef: {name: login, namespace: shop}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local}
spec:
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce]
  volumeMode: Block
  local: {path: /dev/sdb}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: folder}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], persistentVolumeReclaimPolicy: Recycle, hostPath: {path: /srv/folder}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: disks.example.com/ssd
parameters: {tier: fast}
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a, b]}]}]
