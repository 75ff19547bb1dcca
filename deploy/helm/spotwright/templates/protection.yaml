{{/* As a sidecar the pods are Karpenter's, and so are their budget and their network. */}}
{{- if eq .Values.mode "standalone" }}
{{- $network := .Values.networkPolicy | default dict }}
{{- $placement := .Values.placement | default dict }}
{{- if dig "enabled" true (.Values.podDisruptionBudget | default dict) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spotwright
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
spec:
  # So that a single replica does not block a drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "spotwright.selector" . | nindent 6 }}
{{- end }}
{{- if dig "enabled" true $network }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: spotwright
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "spotwright.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $network.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 8480}]
      {{- with $network.httpFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if .Values.grpc.enabled }}
    - ports: [{port: 50051}]
      {{- with $network.grpcFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- if include "spotwright.scales" . }}
    # For the API server, which no selector can name.
    - ports: [{port: {{ include "spotwright.webhookPort" . }}}]
    {{- end }}
    {{- if $placement.extender }}
    - ports: [{port: 8481}]
      {{- if ($placement.scheduler | default dict).enabled }}
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: spotwright-scheduler}
      {{- end }}
    {{- end }}
  {{- with $network.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
