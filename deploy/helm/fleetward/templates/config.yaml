{{- include "fleetward.checkRemediators" . -}}
# Replicas read these files again when they change, so a change restarts nothing.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
data:
  fleetward.yaml: {{ include "fleetward.config" . | toJson }}
  {{- with include "fleetward.issuers" . }}
  issuers.yaml: {{ toJson . }}
  {{- end }}
