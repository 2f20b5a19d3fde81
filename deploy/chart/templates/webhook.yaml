apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "syncgate.metadata" (list "syncgate") }}
  {{- if eq .Values.certificate.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/syncgate
  {{- end }}
webhooks:
  - name: definitions.syncgate.io
    {{- include "syncgate.webhook" . | nindent 4 }}
    failurePolicy: Ignore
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
    {{- include "syncgate.webhook" . | nindent 4 }}
    {{- include "syncgate.namespaces" . | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    sideEffects: None
    timeoutSeconds: 3
    rules:
      - apiGroups: {{ toJson .Values.webhook.apiGroups }}
        apiVersions: ["*"]
        resources: ["*"]
        operations: [CREATE, UPDATE]
        scope: "*"
    matchConditions:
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
            {{- with .Values.webhook.writers }}
            request.userInfo.username in {{ toJson . }} ||
            {{- end }}
            authorizer.group('syncgate.io').resource('syncs').check('update').allowed()
          )
  {{- if .Values.argocd.enabled }}
  - name: applications.syncgate.io
    {{- include "syncgate.webhook" . | nindent 4 }}
    {{- include "syncgate.namespaces" . | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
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
  {{- end }}
