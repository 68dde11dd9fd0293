{{- define "fleetward.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- /* Leaves room for the longest suffix. */ -}}
{{- $name | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- /* These two take the root context, with a `role` or without. */}}
{{- define "fleetward.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- with .role }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "fleetward.labels" -}}
{{ include "fleetward.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- /* Takes a context and, as `suffix`, what follows the release's name. */}}
{{- define "fleetward.metadata" -}}
name: {{ list (include "fleetward.name" .) .suffix | compact | join "-" }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "fleetward.labels" . | nindent 2 }}
{{- end }}

{{- /* Each role that runs, with its own values laid over the common ones. */}}
{{- define "fleetward.roles" -}}
{{- $roles := dict }}
{{- range $role := list "gateway" "detector" "gate" "recorder" (.Values.proxy.enabled | ternary "proxy" "") | compact }}
  {{- $own := get $.Values $role | default dict }}
  {{- $values := mergeOverwrite (deepCopy $.Values.common) (deepCopy $own) }}
  {{- range $list := list "env" "volumes" "volumeMounts" }}
    {{- $_ := set $values $list (concat (get $.Values.common $list | default list) (get $own $list | default list)) }}
  {{- end }}
  {{- $_ := set $roles $role $values }}
{{- end }}
{{- toJson $roles }}
{{- end }}
