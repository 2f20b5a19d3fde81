apiVersion: v1
kind: Pod
metadata:
  name: plain
  labels: {app: plain}
spec:
  hostname: plain
  subdomain: pods
  activeDeadlineSeconds: 300
  restartPolicy: Never
  dnsPolicy: None
  dnsConfig: {nameservers: [192.0.2.53], searches: [shop.example.com.], options: [{name: ndots, value: "2"}]}
  hostAliases: [{ip: 192.0.2.7, hostnames: [legacy.example.com]}]
  readinessGates: [{conditionType: example.com/ready}]
  tolerations: [{key: spot, operator: Exists}]
  containers:
    - name: main
      image: main:1
      imagePullPolicy: Never
      terminationMessagePolicy: FallbackToLogsOnError
      resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
      resources:
        requests: {cpu: 250m, example.com/gpu: 1, ephemeral-storage: 1G}
        limits: {memory: 1Gi, example.com/gpu: 1, hugepages-2Mi: 4Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: confined, labels: {app: confined, hash: abc}}
spec:
  os: {name: linux}
  hostUsers: false
  shareProcessNamespace: true
  automountServiceAccountToken: false
  schedulingGates: [{name: example.com/quota}]
  nodeSelector: {pool: safe}
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: confined}}, matchLabelKeys: [hash]}
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}, sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]}
  initContainers: [{name: setup, image: setup:1, ports: [{containerPort: 80, hostPort: 8080}]}]
  containers:
    - name: main
      image: main:1
      ports: [{containerPort: 80, hostPort: 8080, hostIP: 192.0.2.1}]
      securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, procMount: Unmasked, capabilities: {drop: [ALL]}}
      lifecycle: {preStop: {httpGet: {port: 80, scheme: HTTPS}}}
      volumeMounts: [{name: keys, mountPath: /keys, readOnly: true}]
    - {name: helper, image: helper:1, ports: [{containerPort: 81, hostPort: 8081}]}
  volumes: [{name: keys, secret: {secretName: keys, items: [{key: id, path: id}]}}]
---
# Fields that older releases lack.
apiVersion: v1
kind: Pod
metadata: {name: recent}
spec:
  resources: {requests: {cpu: "1"}, limits: {cpu: "2", memory: 1Gi}}
  resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]
  securityContext: {supplementalGroupsPolicy: Strict, seLinuxChangePolicy: Recursive, appArmorProfile: {type: Localhost, localhostProfile: shop}}
  containers:
    - name: main
      image: main:1
      resources: {requests: {cpu: 500m}, limits: {memory: 512Mi}, claims: [{name: gpu, request: large}]}
      lifecycle: {preStop: {sleep: {seconds: 10}}}
      volumeMounts: [{name: scratch, mountPath: /scratch, readOnly: true, recursiveReadOnly: IfPossible}]
  volumes: [{name: scratch}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: projections}
template:
  spec:
    containers: [{name: main, image: main:1}]
    overhead: {cpu: 10m}
    runtimeClassName: sandbox
    preemptionPolicy: Never
    volumes:
      - name: facts
        downwardAPI:
          items:
            - {path: labels, fieldRef: {fieldPath: metadata.labels}}
            - {path: memory, resourceFieldRef: {containerName: main, resource: requests.memory, divisor: 1Mi}}
      - name: bundle
        projected:
          defaultMode: 420
          sources:
            - {serviceAccountToken: {path: token, audience: vault, expirationSeconds: 600}}
            - {configMap: {name: roots, items: [{key: ca.crt, path: ca.crt}]}}
            - {secret: {name: keys, items: [{key: id, path: id}]}}
            - {downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
      - {name: claim, persistentVolumeClaim: {claimName: data, readOnly: true}}
      - name: scratch
        ephemeral:
          volumeClaimTemplate:
            metadata: {labels: {use: scratch}}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      - {name: driver, csi: {driver: secrets.example.com, readOnly: true, nodePublishSecretRef: {name: login}}}
      - {name: shared, nfs: {server: files.example.com, path: /shared}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: disks}
template:
  spec:
    containers: [{name: main, image: main:1}]
    volumes:
      - {name: aws, awsElasticBlockStore: {volumeID: vol-1, partition: 1}}
      - {name: azure, azureDisk: {diskName: one, diskURI: "https://disks.example.com/one.vhd"}}
      - {name: share, azureFile: {secretName: login, shareName: one}}
      - {name: ceph, cephfs: {monitors: [192.0.2.1]}}
      - {name: cinder, cinder: {volumeID: one, secretRef: {name: login}}}
      - {name: fibre, fc: {targetWWNs: [500a0982991b8dc5], lun: 2}}
      - {name: flex, flexVolume: {driver: example/lvm, options: {size: large}}}
      - {name: google, gcePersistentDisk: {pdName: one}}
      - {name: git, gitRepo: {repository: shop.git, directory: shop}}
      - {name: iscsi, iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2001-04.com.example:disk", lun: 0}}
      - {name: rados, rbd: {monitors: [192.0.2.1], image: one}}
