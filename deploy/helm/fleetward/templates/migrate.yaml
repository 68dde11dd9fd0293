{{- with merge (dict "role" "migrate" "suffix" "migrate" "own" .Values.common) . }}
{{- $settings := include "fleetward.settings.migrate" . | fromYaml -}}
# If it fails, the release stays as it was.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: { containerName: check-config, operator: NotIn, values: [0] }
  activeDeadlineSeconds: {{ int .Values.migrate.deadlineSeconds }}
  template:
    metadata:
      labels:
        {{- merge (include "fleetward.labels" . | fromYaml) .own.podLabels | toYaml | nindent 8 }}
      annotations:
        # The ConfigMap gets the new configuration only after this job has passed it.
        fleetward-config: {{ include "fleetward.config" . | toJson }}
        {{- with merge (dict) .Values.migrate.podAnnotations .own.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "fleetward.pod" . | nindent 6 }}
      restartPolicy: Never
      automountServiceAccountToken: false
      initContainers:
        - name: check-config
          args: [config, check, /etc/fleetward/config/fleetward.yaml]
          {{- include "fleetward.container" . | nindent 10 }}
      containers:
        - name: migrate
          args: [migrate]
          {{- include "fleetward.container" . | nindent 10 }}
          env:
            {{- include "fleetward.env" $settings | trim | nindent 12 }}
            {{- with .own.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          downwardAPI:
            items:
              - path: fleetward.yaml
                fieldRef: { fieldPath: "metadata.annotations['fleetward-config']" }
        {{- include "fleetward.secretsVolume" $settings | nindent 8 }}
        {{- with .own.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
