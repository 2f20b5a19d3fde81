- op: add
  path: /webhooks/-
  value:
    name: applications.syncgate.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: syncgate, namespace: syncgate, port: 8443}
    failurePolicy: Ignore
    matchPolicy: Equivalent
    sideEffects: NoneOnDryRun # It leaves an Event and a report.
    timeoutSeconds: 30 # It checks a whole sync, and holds up nothing but that sync.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kube-node-lease, syncgate]}
    # The API server reads this label itself, so it works while syncgate is down.
    objectSelector:
      matchExpressions:
        - {key: syncgate.io/gate, operator: NotIn, values: ["off"]}
    rules:
      - apiGroups: [argoproj.io]
        apiVersions: [v1alpha1]
        resources: [applications]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: starts-a-sync
        expression: >-
          has(object.operation) &&
          (oldObject == null || !has(oldObject.operation) || oldObject.operation != object.operation)
