{{- if .Values.monitoring.enabled }}
{{- $dashboard := dict "apiVersion" "v1" "kind" "ConfigMap" "data" (dict "syncgate.json" (.Files.Get "monitoring/dashboard.json")) }}
{{- $_ := set $dashboard "metadata" (dict "name" "syncgate-dashboard" "labels" (dict "grafana_dashboard" "1")) }}
{{- $monitor := .Files.Get "monitoring/service-monitor.yaml" | fromYaml }}
{{- $alerts := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- $own := include "syncgate.metadata" (list "syncgate" .Release.Namespace) | fromYaml }}
{{- range list $monitor $alerts $dashboard }}
---
{{ merge . (deepCopy $own) (dict "metadata" (dict "labels" (deepCopy $.Values.monitoring.labels))) | toYaml }}
{{- end }}
{{- end }}
