{{/* Every object is called spotwright, whatever the release: two in one cluster would buy nodes twice. */}}
{{- define "spotwright.labels" -}}
app.kubernetes.io/name: spotwright
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The labels of the pods that we run in. */}}
{{- define "spotwright.selector" -}}
{{- if eq .Values.mode "sidecar" -}}
spotwright.io/sidecar: "true"
{{- else -}}
app.kubernetes.io/name: spotwright
{{- end -}}
{{- end }}

{{- define "spotwright.subjects" -}}
- kind: ServiceAccount
  name: {{ eq .Values.mode "sidecar" | ternary .Values.karpenterServiceAccount "spotwright" | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "spotwright.monitoringLabels" -}}
{{ include "spotwright.labels" . | fromYaml | merge (deepCopy .Values.monitoring.labels) | toYaml }}
{{- end }}

{{- define "spotwright.guardImage" -}}
{{ (.Values.guard | default dict).image | default "registry.k8s.io/pause:3.10" }}
{{- end }}

{{- define "spotwright.webhookPort" -}}
{{ .Values.scaling.webhookPort | default 9443 | int }}
{{- end }}

{{/* Each of these is empty for false. */}}
{{- define "spotwright.scales" -}}
{{ if and (.Values.scaling | default dict).enabled (not .Values.readOnly) }}true{{ end }}
{{- end }}

{{- define "spotwright.resizes" -}}
{{ if and (eq ((.Values.placement | default dict).resize | default "") "act") (not .Values.readOnly) }}true{{ end }}
{{- end }}

{{- define "spotwright.actsOnRisk" -}}
{{- $risk := .Values.risk | default dict -}}
{{ if and $risk.enabled (eq ($risk.mode | default "observe") "act") (not .Values.readOnly) }}true{{ end }}
{{- end }}

{{/*
A ValidatingAdmissionPolicy and its binding, which apply to one ServiceAccount alone.
It takes root, name, account, rules, validations, and optionally variables and keep.
*/}}
{{- define "spotwright.policy" }}
{{- $name := print "spotwright-" .name }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "spotwright.labels" .root | nindent 4 }}
  {{- if .keep }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: our-identity
      expression: {{ printf "request.userInfo.username == %q" (printf "system:serviceaccount:%s:%s" .root.Release.Namespace .account) | quote }}
  matchConstraints:
    resourceRules: {{- toYaml .rules | nindent 6 }}
  variables:
    # Untyped, so that a rule can go through all the fields of a part.
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    {{- with .variables }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  validations: {{- toYaml .validations | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "spotwright.labels" .root | nindent 4 }}
  {{- if .keep }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}

{{/* CEL that holds when the maps `new` and `old` differ in no key but those of `except`. */}}
{{- define "spotwright.sameBut" -}}
{{ printf "%[1]s.all(k, k in %[3]s || (k in %[2]s && %[1]s[k] == %[2]s[k])) && %[2]s.all(k, k in %[3]s || k in %[1]s)" .new .old (toJson .except) }}
{{- end }}

{{/* The same for `part` of the object, such as spec. The API server's own bookkeeping may always change. */}}
{{- define "spotwright.keeps" -}}
{{- $except := concat (rest .) (eq (first .) "metadata" | ternary (list "generation" "managedFields" "resourceVersion") list) -}}
{{ include "spotwright.sameBut" (dict "new" (print "variables.new." (first .)) "old" (print "variables.old." (first .)) "except" $except) }}
{{- end }}
