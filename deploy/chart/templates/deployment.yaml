{{- $namespace := .Release.Namespace }}
{{- $args := list "serve" "--listen=0.0.0.0:8443" "--metrics-listen=0.0.0.0:8080" }}
{{- $args = append $args (printf "--state-namespace=%s" $namespace) }}
{{- $args = append $args (printf "--managed-secret=%s/syncgate-credentials" $namespace) }}
{{- $args = append $args "--webhook-configuration=syncgate" }}
{{- $secrets := dict }}
{{- if eq .Values.certificate.source "managed" }}
  {{- $args = concat $args (list (printf "--tls-name=syncgate.%s.svc" $namespace) "--tls-name=localhost") }}
{{- else }}
  {{- $args = concat $args (list "--tls-cert=/etc/syncgate/tls/tls.crt" "--tls-key=/etc/syncgate/tls/tls.key") }}
  {{- $_ := set $secrets "tls" "syncgate-tls" }}
{{- end }}
{{- with .Values.argocd }}
  {{- if .enabled }}
    {{- $args = append $args (print "--argocd-server=" (.server | default (printf "https://argocd-server.%s.svc" .namespace))) }}
    {{- $args = append $args "--argocd-token-file=/etc/syncgate/argocd/token" }}
    {{- $args = append $args "--argocd-ca=/etc/syncgate/argocd/ca.crt" }}
    {{- $args = append $args (printf "--argocd-as=system:serviceaccount:%s:%s" .namespace .serviceAccount) }}
    {{- $args = append $args (print "--argocd-namespace=" .namespace) }}
    {{- $_ := set $secrets "argocd" .secret }}
  {{- end }}
{{- end }}
{{- $volumes := .Values.extraVolumes }}
{{- $mounts := .Values.extraVolumeMounts }}
{{- range $name, $secret := $secrets }}
  {{- $volumes = prepend $volumes (dict "name" $name "secret" (dict "secretName" $secret)) }}
  {{- $mounts = prepend $mounts (dict "name" $name "mountPath" (print "/etc/syncgate/" $name) "readOnly" true) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "syncgate.metadata" (list "syncgate" $namespace) }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    {{- include "syncgate.selector" . | nindent 4 }}
  template:
    metadata:
      labels:
        {{- include "syncgate.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: syncgate
      enableServiceLinks: false
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            {{- include "syncgate.selector" . | nindent 12 }}
        {{- end }}
      containers:
        - name: syncgate
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args:
            {{- concat $args .Values.extraArgs | toYaml | nindent 12 }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "syncgate.metadata" (list "syncgate" $namespace) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    {{- include "syncgate.selector" . | nindent 4 }}
