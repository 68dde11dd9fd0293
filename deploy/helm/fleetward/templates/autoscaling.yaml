{{- range $role, $own := include "fleetward.roles" . | fromJson }}
{{- if ($own.autoscaling).enabled }}
{{- with merge (dict "role" $role "suffix" $role) $ }}
{{- $target := printf "%s-%s" (include "fleetward.name" .) $role }}
---
{{- if $own.service }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $target }} }
  minReplicas: {{ int $own.replicas }}
  maxReplicas: {{ int $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ int $own.autoscaling.cpuPercent }} }
{{- else }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ $target }} }
  # Never zero: checks wait for the detectors, and budgets for the recorders.
  minReplicaCount: {{ max 1 $own.replicas }}
  maxReplicaCount: {{ min $own.autoscaling.maxReplicas .Values.kafka.partitions }}
  triggers:
    - type: kafka
      metadata:
        {{- $scaler := dict
          "bootstrapServers" (join "," .Values.kafka.brokers)
          "topic" (print .Values.prefix ".events")
          "consumerGroup" (print .Values.prefix "." $role)
          "lagThreshold" (int $own.autoscaling.lag | toString)
          "offsetResetPolicy" "earliest" }}
        {{- mergeOverwrite $scaler .Values.keda.metadata | toYaml | nindent 8 }}
      {{- with .Values.keda.authenticationRef }}
      authenticationRef:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
