# Valid objects for the differential test to mutate. Between them they use most fields that have a rule.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app.kubernetes.io/name: web, tier: front}
  annotations: {example.com/owner: Shop Team}
  finalizers: [example.com/cleanup]
spec:
  replicas: 3
  minReadySeconds: 5
  progressDeadlineSeconds: 120
  revisionHistoryLimit: 4
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  selector:
    matchLabels: {app: web}
    matchExpressions: [{key: tier, operator: In, values: [front, edge]}]
  template:
    metadata:
      labels: {app: web, tier: front}
      annotations: {controller.kubernetes.io/pod-deletion-cost: "5"}
    spec:
      terminationGracePeriodSeconds: 20
      containers:
        - name: web
          image: registry.example.com/shop/web:1.2
          args: [--port, "8080"]
          ports: [{name: http, containerPort: 8080}, {name: stats, containerPort: 9090, protocol: UDP, hostPort: 9090}]
          env:
            - {name: MODE, value: live}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: APP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['app']"}}}
            - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: web, key: token, optional: true}}}
          envFrom: [{prefix: WEB_, configMapRef: {name: web}}, {secretRef: {name: web}}]
          resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 0.5, memory: 0.25Gi}}
          livenessProbe: {httpGet: {path: /healthz, port: http, httpHeaders: [{name: X-Probe, value: live}]}, periodSeconds: 5}
          readinessProbe: {tcpSocket: {port: 8080}, successThreshold: 2}
          startupProbe: {grpc: {port: 9000}, failureThreshold: 30, terminationGracePeriodSeconds: 5}
          lifecycle: {postStart: {exec: {command: [warm]}}}
          volumeMounts: [{name: settings, mountPath: /etc/web, readOnly: true}, {name: cache, mountPath: /cache, subPath: web}]
      volumes:
        - {name: settings, configMap: {name: web, defaultMode: 288, items: [{key: a, path: conf/a, mode: 256}]}}
        - {name: cache, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: placed}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: placed}}
  template:
    metadata: {labels: {app: placed}}
    spec:
      containers: [{name: main, image: main}]
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: dedicated, operator: Equal, value: shop, effect: NoSchedule}
        - {operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: zone, operator: In, values: [a, b]}, {key: cores, operator: Gt, values: ["4"]}]
                matchFields: [{key: metadata.name, operator: NotIn, values: [node-1]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 10, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: zone, labelSelector: {matchLabels: {app: cache}}, namespaces: [shop], matchLabelKeys: [hash]}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {}, namespaceSelector: {}, mismatchLabelKeys: [tenant]}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, minDomains: 2, labelSelector: {matchLabels: {app: placed}}, matchLabelKeys: [hash]}
        - {maxSkew: 2, topologyKey: rack, whenUnsatisfiable: ScheduleAnyway, nodeTaintsPolicy: Honor}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database}
spec:
  serviceName: database
  replicas: 2
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  selector: {matchLabels: {app: database}}
  template:
    metadata: {labels: {app: database}}
    spec:
      securityContext: {runAsUser: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch, supplementalGroups: [5]}
      initContainers:
        - {name: prepare, image: tools:1, volumeMounts: [{name: data, mountPath: /data}]}
        - {name: proxy, image: proxy:1, restartPolicy: Always, readinessProbe: {exec: {command: [ready]}}}
      containers:
        - name: database
          image: database:16
          volumeMounts: [{name: data, mountPath: /data, subPathExpr: $(POD)}]
          volumeDevices: [{name: journal, devicePath: /dev/journal}]
  volumeClaimTemplates:
    - metadata: {name: data, labels: {app: database}}
      spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 10Gi}}}
    - metadata: {name: journal}
      spec: {accessModes: [ReadWriteOncePod], volumeMode: Block, resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}}
  selector: {matchLabels: {app: agent}}
  template:
    metadata:
      labels: {app: agent}
      annotations: {container.apparmor.security.beta.kubernetes.io/agent: unconfined}
    spec:
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      priorityClassName: system-node-critical
      serviceAccountName: agent
      securityContext: {sysctls: [{name: kernel.shm_rmid_forced, value: "1"}], seccompProfile: {type: Localhost, localhostProfile: agent.json}}
      containers:
        - name: agent
          image: agent:latest
          ports: [{containerPort: 9100, hostPort: 9100}]
          securityContext: {privileged: true, runAsGroup: 0, capabilities: {add: [CAP_SYS_ADMIN]}, seLinuxOptions: {type: spc_t}}
          volumeMounts: [{name: root, mountPath: /host, mountPropagation: Bidirectional}]
      volumes: [{name: root, hostPath: {path: /, type: Directory}}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: replicas
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: 5c1d0a52-0000-4000-8000-000000000001, controller: true}]
spec:
  replicas: 0
  selector: {matchExpressions: [{key: app, operator: Exists}]}
  template:
    metadata: {labels: {app: replicas}}
    spec:
      os: {name: windows}
      hostNetwork: true
      securityContext: {windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\SYSTEM', gmsaCredentialSpecName: web}}
      containers: [{name: main, image: main:1, securityContext: {runAsNonRoot: false}}]
---
apiVersion: v1
kind: ReplicationController
metadata: {name: controller}
spec:
  replicas: 2
  selector: {app: controller}
  template:
    metadata: {labels: {app: controller}}
    spec: {containers: [{name: main, image: main:1}], imagePullSecrets: [{name: registry}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 60
  template:
    metadata: {labels: {app: migrate}}
    spec:
      restartPolicy: OnFailure
      containers: [{name: migrate, image: migrate:3, command: [migrate, up], resources: {limits: {memory: 1Gi}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: shards}
spec:
  completionMode: Indexed
  completions: 5
  parallelism: 5
  suspend: true
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  podReplacementPolicy: Failed
  manualSelector: true
  selector: {matchLabels: {app: shards}}
  successPolicy: {rules: [{succeededIndexes: "0,2-3", succeededCount: 2}]}
  podFailurePolicy:
    rules:
      - {action: FailIndex, onExitCodes: {containerName: shard, operator: In, values: [1, 42]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
  template:
    metadata: {labels: {app: shards}}
    spec: {restartPolicy: Never, nodeSelector: {pool: batch}, containers: [{name: shard, image: shard:1}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "*/15 1-5 * jan,jul mon-fri"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 30
  successfulJobsHistoryLimit: 1
  jobTemplate:
    metadata: {labels: {app: report}}
    spec:
      backoffLimit: 1
      podFailurePolicy: {rules: [{action: Count, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}
      template:
        spec: {restartPolicy: Never, activeDeadlineSeconds: 100, containers: [{name: report, image: report:1}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: budget}
spec: {minAvailable: 50%, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: web}}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: simple}
spec: {minReplicas: 2, maxReplicas: 5, targetCPUUtilizationPercentage: 70, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: metrics}
spec:
  maxReplicas: 10
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: database}
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
    - {type: ContainerResource, containerResource: {name: memory, container: web, target: {type: AverageValue, averageValue: 1Gi}}}
    - {type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 1k}}}
    - {type: Object, object: {metric: {name: hits}, describedObject: {apiVersion: v1, kind: Service, name: web}, target: {type: Value, value: 10}}}
    - {type: External, external: {metric: {name: queue, selector: {matchLabels: {queue: mail}}}, target: {type: Value, value: "30"}}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 300, selectPolicy: Min, policies: [{type: Percent, value: 10, periodSeconds: 60}]}
