{{- if eq .Values.mode "standalone" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spotwright
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spotwright
  labels: {{- include "spotwright.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [events, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
    verbs: [list, watch]
  # Templates give the size at which an evicted pod comes back.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  # With PredictiveScalers, these tell which workloads gain from faster nodes.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodeoverlays, nodepools]
    verbs: [list, watch]
  - apiGroups: [eks.amazonaws.com]
    resources: [nodeclasses]
    verbs: [list, watch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list, watch]
  - apiGroups: [spotwright.io]
    resources: [predictivescalers, spotpolicies]
    verbs: [list, watch]
  - apiGroups: [spotwright.io]
    resources: [spotpolicies/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- if not .Values.readOnly }}
  # admission.yaml narrows these.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [create, delete]
  {{- if .Values.steering }}
  # To admit a pending pod through a gate, and to lift our own taint from a node. Karpenter may patch nodes already.
  - apiGroups: [""]
    resources: [{{ if eq .Values.mode "standalone" }}nodes, {{ end }}pods]
    verbs: [patch]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spotwright
  labels: {{- include "spotwright.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: spotwright
subjects: {{- include "spotwright.subjects" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spotwright
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
rules:
  # Kubernetes cannot limit `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [spotwright]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [spotwright-score-ledger, spotwright-state]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [spotwright-referee]
    verbs: [get]
  {{- if not .Values.readOnly }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [spotwright-hold]
    verbs: [patch]
  # admission.yaml narrows these to guards.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spotwright
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: spotwright
subjects: {{- include "spotwright.subjects" . | nindent 2 }}
