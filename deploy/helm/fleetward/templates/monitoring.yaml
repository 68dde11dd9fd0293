{{- /* The files are links to deploy/prometheus and deploy/grafana. `helm package` copies them in. */}}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # The rules expect the job `fleetward`, whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "fleetward.selector" (merge (dict "role" "metrics") .) | nindent 6 }}
  endpoints:
    - { port: metrics, interval: {{ .Values.monitoring.interval }} }
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleetward.metadata" (merge (dict "suffix" "grafana") .) | nindent 2 }}
    grafana_dashboard: "1"
data:
  fleetward.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
