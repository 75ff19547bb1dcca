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
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  # What limits a node's volumes and branch interfaces. A SecurityGroupPolicy may select by ServiceAccount.
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [vpcresources.k8s.aws]
    resources: [securitygrouppolicies]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays]
    verbs: [get, list, watch]
  - apiGroups: [eks.amazonaws.com]
    resources: [nodeclasses]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list, watch]
  - apiGroups: [spotwright.io]
    resources: [spotpolicies]
    verbs: [list, watch]
  - apiGroups: [spotwright.io]
    resources: [spotpolicies/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [create, delete]
  {{- if .Values.steering }}
  # To add a toleration to a pending pod, and to lift our own taint from a node.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [patch]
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
