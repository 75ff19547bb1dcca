{{- if not .Values.readOnly }}
# Holds back others' NodeClaims in a NodePool while Spotwright plans for its pods. A deadline that is missing, past,
# garbled or over 10 s ahead admits, and so does any error, so Karpenter never depends on Spotwright.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spotwright-hold
  labels: {{- include "spotwright.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - {apiGroups: [karpenter.sh], apiVersions: ["*"], operations: [CREATE], resources: [nodeclaims]}
    objectSelector:
      matchExpressions: [{key: spotwright.io/policy, operator: DoesNotExist}]
  variables:
    - {name: pool, expression: "object.metadata.?labels[?'karpenter.sh/nodepool'].orValue('')"}
    - name: left
      expression: timestamp(params.data[variables.pool]) - timestamp(dyn(object).metadata.creationTimestamp)
  validations:
    - expression: >-
        !has(params.data) || !(variables.pool in params.data)
        || variables.left <= duration('0s') || variables.left > duration('10s')
      message: Spotwright is planning for these pods; try again in 10 s
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spotwright-hold
  labels: {{- include "spotwright.labels" . | nindent 4 }}
spec:
  policyName: spotwright-hold
  validationActions: [Deny]
  paramRef: {name: spotwright-hold, namespace: {{ .Release.Namespace | quote }}, parameterNotFoundAction: Allow}
---
# For the pause pods that guard nodes. Any ordinary pod preempts them.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: spotwright-guard
  labels: {{- include "spotwright.labels" . | nindent 4 }}
value: -1000
preemptionPolicy: Never
---
# For those that gate a node, which request nothing. A pod that waits at a gate must not preempt it.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: spotwright-gate
  labels: {{- include "spotwright.labels" . | nindent 4 }}
value: 1000000000
preemptionPolicy: Never
{{- end }}
