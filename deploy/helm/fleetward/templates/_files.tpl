{{- /* The text of the configuration file. */}}
{{- define "fleetward.config" -}}
{{- $config := .Values.config | default dict }}
{{- kindIs "string" $config | ternary $config (toYaml $config) }}
{{- end }}

{{- /* The text of the issuers' file, or nothing. */}}
{{- define "fleetward.issuers" -}}
{{- $issuers := .Values.issuers }}
{{- if .Values.serviceAccountTokens.namespaces }}
  {{- $issuers = prepend $issuers (include "fleetward.clusterIssuer" .Values.serviceAccountTokens | fromYaml) }}
{{- end }}
{{- with $issuers }}{{ dict "issuers" . | toYaml }}{{ end }}
{{- end }}

{{- define "fleetward.clusterIssuer" -}}
name: k8s
issuer: {{ .issuer | quote }}
audience: {{ .audience | quote }}
jwks_url: {{ .jwksUrl | quote }}
ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
bearer_file: /var/run/secrets/kubernetes.io/serviceaccount/token
rules:
  {{- range .namespaces }}
  - match: { sub: "system:serviceaccount:{{ . }}:*" }
    role: agent
    agents: ["{/kubernetes.io/serviceaccount/name}"]
    labels: { namespace: {{ . | quote }} }
  {{- end }}
{{- end }}

{{- /* Running replicas would refuse such a configuration, and new ones would not start. */}}
{{- define "fleetward.checkRemediators" -}}
{{- $config := include "fleetward.config" . | fromYaml }}
{{- $settings := list $config.defaults }}
{{- range $config.overrides }}{{ $settings = append $settings .set }}{{ end }}
{{- range compact $settings }}
  {{- if and .remediator (not (hasKey $.Values.remediators.urls (toString .remediator))) }}
    {{- fail (printf "config names the remediator `%v`, which has no address in remediators.urls" .remediator) }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* How long the LLM proxy lets streams run on after SIGTERM, in seconds. */}}
{{- define "fleetward.proxyDrain" -}}
{{- $drain := (include "fleetward.config" . | fromYaml).proxy | default dict | dig "drain" "10m" | toString | nospace }}
{{- if not (regexMatch "^([0-9]+[hms])+$" $drain) }}
  {{- fail (printf "write config's proxy.drain in h, m or s, as in 10m, not as %s" $drain) }}
{{- end }}
{{- toDate "2006-01-02Z07" "1970-01-01Z" | mustDateModify $drain | unixEpoch }}
{{- end }}
