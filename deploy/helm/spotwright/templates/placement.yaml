{{- $placement := .Values.placement | default dict }}
{{- $scheduler := $placement.scheduler | default dict }}
{{- if include "spotwright.resizes" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spotwright-resize
  labels: {{- include "spotwright.labels" . | nindent 4 }}
rules:
  # `pods` is for the annotation that records the original size.
  - apiGroups: [""]
    resources: [pods, pods/resize]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spotwright-resize
  labels: {{- include "spotwright.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: spotwright-resize
subjects: {{- include "spotwright.subjects" . | nindent 2 }}
{{- end }}
{{- if $placement.extender }}
---
apiVersion: v1
kind: Service
metadata:
  name: spotwright-extender
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
spec:
  selector: {{- include "spotwright.selector" . | nindent 4 }}
  # Only the replica that advised on a pod counts it before it is bound.
  sessionAffinity: ClientIP
  ports:
    - name: https
      port: 8481
{{- if not $placement.tlsSecret }}
---
# One certificate serves the extender and identifies its callers. It is made once, and kept on upgrades.
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: spotwright-extender
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
  {{- if $scheduler.enabled }}
  # The scheduler mounts it.
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
{{- with (lookup "v1" "Secret" .Release.Namespace "spotwright-extender").data }}
data: {{- toYaml . | nindent 2 }}
{{- else }}
{{- $name := printf "spotwright-extender.%s.svc" .Release.Namespace }}
{{- $ca := genCA "spotwright-extender-ca" 3650 }}
{{- $certificate := genSignedCert "spotwright-extender" nil (list $name) 3650 $ca }}
data:
  ca.crt: {{ b64enc $ca.Cert }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
{{- end }}
{{- end }}
{{- else if $scheduler.enabled }}
{{- fail "placement.scheduler.enabled needs placement.extender, set to observe or act" }}
{{- end }}
