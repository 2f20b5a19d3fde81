# The server fills in each caBundle and service.path. They are left out here, so no apply or diff touches them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: syncgate
webhooks:
  - name: definitions.syncgate.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: syncgate, namespace: syncgate, port: 8443}
    failurePolicy: Ignore # It only ever warns.
    matchPolicy: Equivalent
    sideEffects: None
    timeoutSeconds: 3
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE]
        scope: Cluster
    matchConditions:
      - name: spec-changes
        expression: object.metadata.generation != oldObject.metadata.generation

  - name: resources.syncgate.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: syncgate, namespace: syncgate, port: 8443}
    failurePolicy: Ignore
    matchPolicy: Equivalent
    sideEffects: None
    timeoutSeconds: 3
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kube-node-lease, syncgate]}
    rules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        resources: ["*"]
        operations: [CREATE, UPDATE]
        scope: "*"
    matchConditions:
      # A custom resource, that names its sync, from a writer who may stage one. As a single expression it stops at
      # the first part that is false, so few writes reach the authorizer.
      - name: custom-resource-of-a-sync
        expression: |-
          request.resource.group.contains('.') && !(request.resource.group in [
            'admissionregistration.k8s.io', 'apiextensions.k8s.io', 'apiregistration.k8s.io', 'authentication.k8s.io',
            'authorization.k8s.io', 'certificates.k8s.io', 'coordination.k8s.io', 'discovery.k8s.io', 'events.k8s.io',
            'flowcontrol.apiserver.k8s.io', 'internal.apiserver.k8s.io', 'lifecycle.k8s.io', 'networking.k8s.io',
            'node.k8s.io', 'rbac.authorization.k8s.io', 'resource.k8s.io', 'scheduling.k8s.io', 'storage.k8s.io',
            'storagemigration.k8s.io'
          ]) && (
            object.metadata.?annotations.orValue({}).exists(key, key in [
              'argocd.argoproj.io/tracking-id', 'meta.helm.sh/release-name'
            ]) || object.metadata.?labels.orValue({}).exists(key, key in [
              'kustomize.toolkit.fluxcd.io/name', 'helm.toolkit.fluxcd.io/name',
              'argocd.argoproj.io/instance', 'app.kubernetes.io/instance'
            ])
          ) && (
            authorizer.group('syncgate.io').resource('syncs').check('update').allowed()
          )
