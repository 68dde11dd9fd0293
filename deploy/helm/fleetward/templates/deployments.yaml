{{- range $role, $own := include "fleetward.roles" . | fromJson }}
{{- with merge (dict "role" $role "suffix" $role "own" $own) $ }}
{{- $settings := include "fleetward.settings.role" . | fromYaml }}
{{- /* Calls in flight and the hand-over of partitions take at most 15 seconds. */}}
{{- $grace := 20 }}
{{- if $own.service }}{{ $grace = add $grace .Values.drainDelaySeconds }}{{ end }}
{{- if eq $role "proxy" }}{{ $grace = add $grace (include "fleetward.proxyDrain" .) }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
spec:
  {{- if not ($own.autoscaling).enabled }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels:
      {{- include "fleetward.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "fleetward.labels" . | fromYaml) $own.podLabels | toYaml | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "fleetward.pod" . | nindent 6 }}
      serviceAccountName: {{ include "fleetward.name" . }}
      # Only to fetch the keys that sign agents' tokens. The account is bound to no role.
      automountServiceAccountToken: {{ and $own.service $settings.ISSUERS | empty | not }}
      terminationGracePeriodSeconds: {{ $grace }}
      topologySpreadConstraints:
        {{- $context := . }}
        {{- range $own.spreadOver }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "fleetward.selector" $context | nindent 14 }}
        {{- end }}
      containers:
        - name: fleetward
          args: [serve, --role, {{ $role }}]
          {{- include "fleetward.container" . | nindent 10 }}
          env:
            {{- include "fleetward.env" $settings | trim | nindent 12 }}
            {{- with $own.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- if $own.service }}
            - { name: api, containerPort: 7420 }
            {{- end }}
            - { name: probes, containerPort: 7421 }
          startupProbe:
            httpGet: { path: /healthz, port: probes }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: probes }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # /healthz asks no store. A restart would not mend an outage, and would forget what it knows.
          livenessProbe:
            httpGet: { path: /healthz, port: probes }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
      volumes:
        - name: config
          configMap: { name: {{ include "fleetward.name" . }} }
        {{- include "fleetward.secretsVolume" $settings | nindent 8 }}
        {{- with $own.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "fleetward.selector" . | nindent 6 }}
{{- end }}
{{- end }}
