{{- range $role, $own := include "fleetward.roles" . | fromJson }}
{{- if $own.service }}
{{- with merge (dict "role" $role "suffix" (eq $role "gateway" | ternary "" $role)) $ }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
  {{- with $own.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $own.service.type }}
  selector:
    {{- include "fleetward.selector" . | nindent 4 }}
  ports:
    - { name: api, port: {{ int $own.service.port }}, targetPort: api }
{{- end }}
{{- end }}
{{- end }}
---
# Every replica's metrics, also while it is not ready.
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetward.metadata" (merge (dict "role" "metrics" "suffix" "metrics") .) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "fleetward.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 7421, targetPort: probes }
