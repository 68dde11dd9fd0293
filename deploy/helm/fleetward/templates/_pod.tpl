{{- /* What the pods of the roles and of the job share. Takes a context with `own` values. */}}
{{- define "fleetward.pod" -}}
# Kubernetes would otherwise set FLEETWARD_* variables for services of that name.
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick .own "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with $value }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "fleetward.container" -}}
{{- with .Values.image -}}
image: "{{ .repository }}{{ with .digest }}@{{ . }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
resources:
  {{- toYaml .own.resources | nindent 2 }}
volumeMounts:
  - { name: config, mountPath: /etc/fleetward/config, readOnly: true }
  - { name: secrets, mountPath: /etc/fleetward/secrets, readOnly: true }
  {{- with .own.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
