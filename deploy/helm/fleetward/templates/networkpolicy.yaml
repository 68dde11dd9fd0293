{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fleetward.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fleetward.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  # Replicas never call each other, and only gateways and proxies listen on 7420 beyond loopback.
  ingress:
    - ports: [{ port: 7420 }]
      from:
        - podSelector: {}
        {{- range .Values.serviceAccountTokens.namespaces }}
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: {{ . | quote }} }
        {{- end }}
        {{- with .Values.networkPolicy.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{ port: 7421 }]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
