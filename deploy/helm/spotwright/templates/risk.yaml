{{- $risk := .Values.risk | default dict }}
{{- if $risk.enabled }}
{{- $acts := include "spotwright.actsOnRisk" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spotwright-risk
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
rules:
  # The actions in force.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [spotwright-risk]
    verbs: [get{{ if $acts }}, update{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spotwright-risk
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: spotwright-risk
subjects: {{- include "spotwright.subjects" . | nindent 2 }}
{{- if $acts }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spotwright-risk
  labels: {{- include "spotwright.labels" . | nindent 4 }}
rules:
  # To replicate. Nothing here can create a pod or change its template.
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [get, patch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, patch]
  - apiGroups: [spotwright.io]
    resources: [predictivescalers]
    verbs: [get, list, patch]
  # To migrate.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get{{ if eq .Values.mode "standalone" }}, patch{{ end }}]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # To throttle.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spotwright-risk
  labels: {{- include "spotwright.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: spotwright-risk
subjects: {{- include "spotwright.subjects" . | nindent 2 }}
{{- end }}
{{- end }}
