# Changes that random mutation seldom makes: rules that tie fields together, and rules that differ between releases.
# Under each seed, a line sets some fields, where null removes one. `~` stands for `spec.template.spec`.
Deployment web:
  - {"~.volumes[1]": {name: cache, image: {reference: data}}}
  - {"~.containers[0].env[0].name": "1st name"}
  - {"~.containers[0].env[1].valueFrom.fieldRef.fieldPath": spec.host}
  - {"~.containers[0].env[1].valueFrom.fieldRef.fieldPath": status.hostIPs}
  - {"~.containers[0].env[1].valueFrom.fieldRef.fieldPath": metadata.labels}
  - {"~.containers[0].env[3].valueFrom.resourceFieldRef.divisor": 1000m}
  - {"~.containers[0].lifecycle.preStop": {sleep: {seconds: 0}}}
  - {"~.containers[0].lifecycle.preStop": {sleep: {seconds: 21}}}
  - {"~.containers[0].lifecycle.preStop": {sleep: {seconds: 20}}}
  - {"~.containers[0].restartPolicy": Never}
  - {"~.containers[0].image": " "}
  - {"~.containers[0].volumeMounts[0].mountPath": "relative:path"}
  - {"~.containers[0].resources": {requests: {cpu: 1.0005}, limits: {cpu: 1.0001}}}
  - {"~.containers[0].resources": {limits: {hugepages-2Mi: 2Mi}}}
  - {"~.containers[0].resources": {limits: {hugepages-2Mi: 3Mi, cpu: 1}}}
  - {"~.containers[0].resources": {limits: {example.com/gpu: 0.5}}}
  - {"~.containers[0].securityContext": {procMount: Unmasked}}
  - {"~.containers[0].securityContext": {allowPrivilegeEscalation: false, capabilities: {add: [SYS_ADMIN]}}}
  - {"~.hostNetwork": true, "~.containers[0].ports[1].hostPort": 9091}
  - {"~.hostNetwork": true, "~.hostUsers": false}
  - {"~.hostNetwork": true, "~.initContainers": [{name: a, image: a, ports: [{containerPort: 1, hostPort: 2}]}]}
  - {"~.hostNetwork": true, "~.securityContext": {sysctls: [{name: net.core.somaxconn, value: "1"}]}}
  - {"~.hostIPC": true, "~.securityContext": {sysctls: [{name: kernel.shmmax, value: "1"}]}}
  - {"~.dnsConfig": {searches: [_sip.example.com, .]}}
  - {"~.hostAliases": [{ip: 192.0.2.7}, {ip: 192.0.2.7}]}
  - {"~.securityContext": {seLinuxChangePolicy: MountOption}}
  - {"~.nodeName": node-1, "~.schedulingGates": [{name: a}]}
  - {spec.template.metadata.annotations: {container.apparmor.security.beta.kubernetes.io/absent: unconfined}}
  - {spec.template.metadata.annotations: {seccomp.security.alpha.kubernetes.io/pod: none}}
  - {spec.template.metadata.annotations: {scheduler.alpha.kubernetes.io/tolerations: none}}
  - {spec.template.metadata.annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}, "~.securityContext": {seccompProfile: {type: RuntimeDefault}}}
  - {spec.template.metadata.annotations: {container.apparmor.security.beta.kubernetes.io/web: unconfined}, "~.securityContext": {appArmorProfile: {type: RuntimeDefault}}}
  - {spec.minReadySeconds: 600, spec.progressDeadlineSeconds: null}
  - {spec.strategy: {type: Recreate}}
  - {spec.strategy.rollingUpdate.maxSurge: 200%}
  - {metadata.finalizers: [cleanup]}
  - {metadata.uid: 5c1d0a52-0000-4000-8000-000000000002}
  - {metadata.resourceVersion: "1"}
Deployment placed:
  - {"~.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].values": [a/b]}
  - {"~.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].preference.matchExpressions": [{key: a, operator: In, values: [a/b]}]}
  - {"~.topologySpreadConstraints[0].matchLabelKeys": [app]}
  - {"~.topologySpreadConstraints[0].topologyKey": "a b"}
  - {spec.strategy: null}
StatefulSet database:
  - {"~.hostname": not.a.label}
  - {"~.subdomain": not.a.label}
  - {"~.containers[0].image": null}
  - {"~.containers[0].volumeMounts[0].name": absent}
  - {"~.volumes": [{name: data, emptyDir: {}}]}
  - {"~.hostUsers": false}
  - {"~.initContainers[0].restartPolicy": Never}
  - {"~.initContainers[0].resizePolicy": [{resourceName: cpu, restartPolicy: RestartContainer}]}
  - {"~.initContainers[1].resizePolicy": [{resourceName: cpu, restartPolicy: RestartContainer}]}
  - {spec.serviceName: Data.Base}
  - {spec.serviceName: null}
  - {spec.revisionHistoryLimit: 3}
  - {spec.revisionHistoryLimit: -1}
  - {"spec.volumeClaimTemplates[0].spec.accessModes": null}
  - {"spec.volumeClaimTemplates[0].spec.resources.requests.storage": 10240Mi}
  - {"spec.volumeClaimTemplates[0].kind": PersistentVolumeClaim, "spec.volumeClaimTemplates[0].apiVersion": v1}
  - {"spec.volumeClaimTemplates[0].metadata.name": Data, "~.initContainers": null, "~.containers[0].volumeMounts": null}
  - {"spec.volumeClaimTemplates[0].metadata.name": null, "~.initContainers": null, "~.containers[0].volumeMounts": null}
  - {spec.updateStrategy.rollingUpdate.maxUnavailable: 0}
DaemonSet agent:
  - {spec.updateStrategy.rollingUpdate: {maxSurge: 1}}
  - {spec.updateStrategy.type: OnDelete, spec.updateStrategy.rollingUpdate.maxSurge: 1}
Job migrate:
  - {metadata.name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
  - {spec.selector: {matchLabels: {app: migrate}}}
  - {spec.selector: {matchLabels: {job-name: migrate}}}
  - {spec.template.metadata.labels.job-name: other}
  - {spec.template.metadata.labels.controller-uid: other}
  - {spec.completionMode: Indexed}
  - {spec.managedBy: example.com/queue}
  - {"~.hostNetwork": false, "~.containers[0].env": [], "~.containers[0].resources.limits.memory": 1024Mi}
  - {"~.automountServiceAccountToken": false}
  - {"~.containers[0].securityContext": {}}
Job shards:
  - {"spec.podFailurePolicy.rules[1].onPodConditions[0].status": null}
  - {spec.manualSelector: false}
  - {spec.completions: 6, spec.parallelism: 6}
  - {"spec.successPolicy.rules[0].succeededIndexes": "3-3"}
  - {"~.nodeSelector.pool": other, "~.tolerations": [{operator: Exists}]}
CronJob report:
  - {spec.schedule: "CRON_TZ=UTC 0 0 * * *", spec.timeZone: null}
  - {spec.schedule: "@every 90s"}
  - {spec.schedule: "*-5 +1 ? , 0/2"}
  - {spec.timeZone: europe/paris}
  - {spec.timeZone: Etc/GMT+5}
  - {spec.jobTemplate.spec.managedBy: queue}
  - {spec.jobTemplate.spec.successPolicy: {rules: []}}
  - {spec.jobTemplate.spec.completionMode: Indexed}
  - {spec.jobTemplate.metadata.labels.app: a/b}
  - {"spec.jobTemplate.spec.podFailurePolicy.rules[0].onPodConditions[0].status": null}
HorizontalPodAutoscaler metrics:
  - {spec.scaleTargetRef.apiVersion: null}
  - {spec.scaleTargetRef.apiVersion: v1}
  - {spec.scaleTargetRef.apiVersion: a/b/c}
  - {"spec.metrics[3].object.describedObject.apiVersion": a/b/c}
  - {spec.minReplicas: 0}
Pod plain:
  - {"spec.containers[0].restartPolicy": Never}
  - {"spec.containers[0].env": [{name: A, value: a}, {name: A, value: b}]}
  - {"spec.containers[0].image": main:2, spec.activeDeadlineSeconds: 10}
  - {"spec.containers[0].resources.limits.memory": 2Gi}
  - {"spec.containers[0].image": "main "}
  - {spec.tolerations: null}
  - {spec.nodeSelector: {pool: a}}
Pod confined:
  - {"spec.initContainers[0].lifecycle": {stopSignal: SIGTERM}}
  - {"spec.initContainers[0].restartPolicy": Never}
  - {"spec.topologySpreadConstraints[0].matchLabelKeys": [hash, hash]}
  - {"spec.topologySpreadConstraints[0].matchLabelKeys": [app]}
  - {spec.nodeSelector.zone: a}
  - {spec.nodeName: node-1}
Pod recent:
  - {spec.resources: {limits: {cpu: 100m}}}
  - {spec.resources: {limits: {hugepages-2Mi: 2Mi}}}
  - {spec.resources: {requests: {memory: 1Mi}}}
PodTemplate projections:
  - {"template.spec.volumes[1].projected.sources[0].serviceAccountToken.path": ca.crt}
  - {"template.spec.volumes[4].csi.nodePublishSecretRef.name": Login}
Service web:
  - {spec.clusterIP: None}
  - {spec.clusterIP: 127.77.9.9}
  - {spec.clusterIPs: [127.77.9.9]}
  - {spec.type: NodePort}
  - {spec.trafficDistribution: PreferSameNode}
  - {spec.ipFamilies: [IPv4, IPv6]}
  - {spec.type: ExternalName, spec.externalName: example.com}
  - {metadata.annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: ""}}
Service balancer:
  - {spec.healthCheckNodePort: 1099511627776}
  - {spec: {type: ClusterIP, ports: [{port: 443}]}}
  - {spec.type: NodePort, spec.loadBalancerClass: null, spec.loadBalancerSourceRanges: null}
  - {spec.externalTrafficPolicy: Cluster}
  - {spec.loadBalancerSourceRanges: [" 192.0.2.1/24 "]}
  - {"spec.ports[0].nodePort": 80}
Service headless:
  - {spec.clusterIP: null}
  - {spec.clusterIP: ""}
  - {spec.selector: null, spec.ipFamilies: [IPv4, IPv6]}
Service alias:
  - {spec: {ports: [{port: 80}]}}
Ingress shop:
  - {"spec.rules[0].host": 192.0.2.1}
  - {"spec.rules[0].http.paths[0].backend.service.name": 1web}
  - {"spec.tls[0].secretName": Shop_TLS}
  - {"spec.rules[1].http": {paths: [{path: relative, pathType: Prefix, backend: {}}]}}
  - {spec.ingressClassName: other}
PersistentVolume folder:
  - {spec.flexVolume: {driver: a}}
  - {spec.hostPath.path: /}
  - {spec.hostPath: null, spec.nfs: {server: a, path: /a}}
PersistentVolumeClaim filled:
  - {spec.dataSourceRef: null}
  - {spec.dataSourceRef.name: other}
PersistentVolumeClaim data:
  - {spec.resources.requests.storage: 6Gi}
  - {spec.dataSource: {kind: Other}}
  - {spec.storageClassName: null}
  - {spec.volumeName: shared}
StorageClass fast:
  - {"allowedTopologies[0]": {}}
PriorityClass high:
  - {metadata.name: system-high}
  - {value: 1000000001}
ResourceQuota scoped:
  - {spec.scopes: [BestEffort]}
  - {spec.scopes: [VolumeAttributesClass], spec.scopeSelector: null, spec.hard: {requests.storage: 1Gi}}
Secret registry:
  - {stringData: {.dockerconfigjson: "null"}}
  - {stringData: {.dockerconfigjson: "[]"}}
RoleBinding readers:
  - {roleRef.apiGroup: ""}
  - {roleRef.kind: ClusterRole}
