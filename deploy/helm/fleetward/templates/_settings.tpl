{{- /*
Settings are a map from a variable, less its FLEETWARD_, to text or to the place of a secret.
A secret becomes a file, so that no process's environment holds one, and keys rotate with no restart.
*/}}

{{- /* Takes `prefix`, `kafka` and `postgres`. */}}
{{- define "fleetward.settings.stores" -}}
PREFIX: {{ .prefix | toJson }}
{{- with .kafka }}
KAFKA: {{ join "," .brokers | toJson }}
PARTITIONS: {{ int .partitions | quote }}
REPLICATION: {{ int .replication | default "" | quote }}
KAFKA_TLS: {{ kindIs "bool" .tls | ternary .tls "" | quote }}
KAFKA_SASL: {{ .sasl | toJson }}
KAFKA_USERNAME: {{ .username | toJson }}
KAFKA_PASSWORD_FILE: {{ .password | toJson }}
KAFKA_CA: {{ .ca | toJson }}
KAFKA_CERT: {{ .cert | toJson }}
KAFKA_KEY: {{ .key | toJson }}
{{- end }}
{{ include "fleetward.settings.store" (list "POSTGRES" .postgres) }}
{{- end }}

{{- define "fleetward.settings.store" -}}
{{- $store := first . }}
{{- with last . -}}
{{ $store }}_URL{{ if kindIs "map" .url }}_FILE{{ end }}: {{ .url | toJson }}
{{ $store }}_PASSWORD_FILE: {{ .password | toJson }}
{{ $store }}_CA: {{ .ca | toJson }}
{{ $store }}_CERT: {{ .cert | toJson }}
{{ $store }}_KEY: {{ .key | toJson }}
{{- end }}
{{- end }}

{{- define "fleetward.settings.migrate" -}}
{{- $stores := pick .Values "prefix" "kafka" "postgres" | deepCopy }}
{{- range $store := list "kafka" "postgres" }}
  {{- range $key, $value := get $.Values.migrate $store }}
    {{- $_ := set (get $stores $store) $key $value }}
  {{- end }}
{{- end -}}
{{ include "fleetward.settings.stores" $stores }}
GRANT: {{ .Values.migrate.grant | toJson }}
{{- end }}

{{- /* A role gets only the secrets that it uses. Any of them may sign a provisional kill. */}}
{{- define "fleetward.settings.role" -}}
{{ include "fleetward.settings.stores" .Values }}
{{ include "fleetward.settings.store" (list "REDIS" .Values.redis) }}
REDIS_CLUSTER: {{ .Values.redis.cluster | ternary "true" "" | quote }}
LEDGER_KEY_FILE: {{ .Values.ledgerKey | toJson }}
CONFIG: /etc/fleetward/config/fleetward.yaml
LOG_FORMAT: {{ .Values.logFormat }}
PROBE_LISTEN: "{{ .Values.listenHost }}:7421"
REMEDIATORS: {{ include "fleetward.pairs" .Values.remediators.urls | quote }}
{{- if .own.service }}
LISTEN: "{{ .Values.listenHost }}:7420"
DRAIN_DELAY: {{ int .Values.drainDelaySeconds }}s
ADMIN_TOKEN_FILE: {{ .Values.adminToken | toJson }}
TLS_CERT: {{ .Values.tls.cert | toJson }}
TLS_KEY: {{ .Values.tls.key | toJson }}
TLS_CLIENT_CA: {{ .Values.tls.clientCa | toJson }}
UPSTREAMS: {{ include "fleetward.pairs" .own.upstreams | quote }}
{{- range $name, $key := .own.keys }}
{{ $name | upper | replace "-" "_" }}_API_KEY_FILE: {{ toJson $key }}
{{- end }}
{{- if include "fleetward.issuers" . }}
ISSUERS: /etc/fleetward/config/issuers.yaml
{{- end }}
{{- else }}
LISTEN: 127.0.0.1:7420
{{- end }}
{{- if eq .role "gate" }}
REMEDIATOR_CA: {{ .Values.remediators.ca | toJson }}
REMEDIATOR_CERT: {{ .Values.remediators.cert | toJson }}
REMEDIATOR_KEY: {{ .Values.remediators.key | toJson }}
{{- end }}
{{- end }}

{{- define "fleetward.pairs" -}}
{{- $pairs := list }}
{{- range $name, $url := . }}{{ $pairs = append $pairs (printf "%s=%s" $name $url) }}{{ end }}
{{- join "," $pairs }}
{{- end }}

{{- /* Takes settings. */}}
{{- define "fleetward.env" -}}
{{- range $name, $value := . }}
{{- if $value }}
- name: FLEETWARD_{{ $name }}
  value: {{ kindIs "map" $value | ternary (print "/etc/fleetward/secrets/" (lower $name)) $value | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes settings. */}}
{{- define "fleetward.secretsVolume" -}}
- name: secrets
  projected:
    defaultMode: 0440
    sources:
      {{- range $name, $value := . }}
      {{- if and $value (kindIs "map" $value) }}
      - secret:
          name: {{ $value.name | quote }}
          items: [{ key: {{ $value.key | quote }}, path: {{ lower $name }} }]
      {{- end }}
      {{- end }}
{{- end }}
