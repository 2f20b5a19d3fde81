apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {app: web}}
data: {mode: live, .env: "A=1\n"}
binaryData: {logo.png: iVBORw==}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {mode: live}
---
apiVersion: v1
kind: Secret
metadata: {name: opaque}
immutable: true
data: {user: c2hvcA==}
stringData: {word: example}
---
apiVersion: v1
kind: Secret
metadata: {name: certificate}
type: kubernetes.io/tls
data: {tls.crt: Y2VydA==}
stringData: {tls.key: example}
---
apiVersion: v1
kind: Secret
metadata: {name: registry}
type: kubernetes.io/dockerconfigjson
data: {.dockerconfigjson: eyJhdXRocyI6e319}
---
apiVersion: v1
kind: Secret
metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}
type: kubernetes.io/service-account-token
stringData: {username: shop, ssh-privatekey: example, .dockercfg: "{}"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: deployer}
automountServiceAccountToken: false
imagePullSecrets: [{name: registry}]
secrets: [{name: token}]
---
apiVersion: v1
kind: Namespace
metadata: {name: seed-shop, labels: {team: shop}}
spec: {finalizers: [example.com/archive]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits}
spec:
  limits:
    - {type: Container, min: {cpu: 10m}, defaultRequest: {cpu: 100m}, default: {cpu: 500m}, max: {cpu: 2, memory: 4Gi}, maxLimitRequestRatio: {cpu: 10}}
    - {type: Pod, max: {memory: 8Gi}}
    - {type: PersistentVolumeClaim, min: {storage: 1Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: totals}
spec:
  hard: {requests.cpu: "10", limits.memory: 20Gi, services: 5, count/jobs.batch: 3, requests.example.com/gpu: 2, requests.storage: 1Ti}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: scoped}
spec:
  hard: {pods: 10, cpu: 4}
  scopes: [NotTerminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}, {scopeName: NotBestEffort, operator: Exists}]}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
preemptionPolicy: Never
description: For the shop.
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: isolated}
handler: sandbox
overhead: {podFixed: {cpu: 50m, memory: 32Mi}}
scheduling: {nodeSelector: {sandbox: "true"}, tolerations: [{key: sandbox, operator: Exists, effect: NoSchedule}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "shop:reader"}
rules: [{apiGroups: ["", apps], resources: [pods, deployments/scale], resourceNames: [web], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: watcher}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {example.com/watch: "true"}}]}
rules: [{nonResourceURLs: [/metrics], verbs: [get]}, {apiGroups: ["*"], resources: ["*"], verbs: [watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: readers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "shop:reader"}
subjects: [{kind: ServiceAccount, name: deployer}, {kind: Group, name: "shop:readers", apiGroup: rbac.authorization.k8s.io}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: watchers}
roleRef: {kind: ClusterRole, name: watcher}
subjects: [{kind: ServiceAccount, name: deployer, namespace: shop}, {kind: User, name: monitor}]
