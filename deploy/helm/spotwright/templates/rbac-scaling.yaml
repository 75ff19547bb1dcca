{{- $scaling := .Values.scaling | default dict }}
{{- if $scaling.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spotwright-scalers
  labels: {{- include "spotwright.labels" . | nindent 4 }}
rules:
  - apiGroups: [spotwright.io]
    resources: [predictivescalers/status]
    verbs: [patch]
  {{- if not .Values.readOnly }}
  # To add a replica's certificate. admission.yaml allows no other change.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [spotwright-floor]
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spotwright-scalers
  labels: {{- include "spotwright.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: spotwright-scalers
subjects: {{- include "spotwright.subjects" . | nindent 2 }}
{{- if not .Values.readOnly }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spotwright-scale
  labels: {{- include "spotwright.labels" . | nindent 4 }}
rules:
  # The replicas, and nothing else of a workload.
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [patch]
{{- range $namespace := $scaling.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty $namespace | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  name: spotwright-scale
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "spotwright.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: spotwright-scale
subjects: {{- include "spotwright.subjects" $ | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
