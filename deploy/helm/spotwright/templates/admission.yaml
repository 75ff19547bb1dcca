{{/*
RBAC grants a verb on a whole kind. These policies narrow each of our writes to what Spotwright does with it.
As a sidecar we are Karpenter, so the rights that Karpenter needs itself are left as they are.
*/}}
{{- $standalone := eq .Values.mode "standalone" }}
{{- $account := $standalone | ternary "spotwright" .Values.karpenterServiceAccount }}
{{- $steers := and .Values.steering (not .Values.readOnly) }}
{{- $resizes := include "spotwright.resizes" . }}
{{- $risk := include "spotwright.actsOnRisk" . }}
{{- $scales := include "spotwright.scales" . }}

{{- define "spotwright.policy.pods" }}
name: pods
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
variables:
  - {name: tolerations, expression: "variables.new.spec.?tolerations.orValue([])"}
  - {name: oldTolerations, expression: "variables.old.spec.?tolerations.orValue([])"}
  - {name: labels, expression: "variables.new.metadata.?labels.orValue({})"}
  - {name: oldLabels, expression: "variables.old.metadata.?labels.orValue({})"}
  - {name: annotations, expression: "variables.new.metadata.?annotations.orValue({})"}
  - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
validations:
  - expression: {{ include "spotwright.keeps" (list "spec" "tolerations") | quote }}
    message: Spotwright may change nothing in a pod's spec but its tolerations
  - expression: {{ include "spotwright.keeps" (list "metadata" "annotations" "labels") | quote }}
    message: Spotwright may not change a pod's owners or finalizers
  - expression: {{ include "spotwright.sameBut" (dict "new" "variables.labels" "old" "variables.oldLabels" "except" (ternary (list "spotwright.io/admitted-to") (list "") (eq (toString .steers) "true"))) | quote }}
    message: Spotwright may change none of a pod's labels but its own
  - expression: >-
      variables.oldTolerations.all(t, t in variables.tolerations) && variables.tolerations.all(t,
      t in variables.oldTolerations || ({{ .steers }} && t.?key.orValue('') == 'spotwright.io/reserved'))
    message: Spotwright may add no toleration but that of its own taint
  - expression: "(variables.tolerations == variables.oldTolerations && variables.labels == variables.oldLabels) || !has(variables.old.spec.nodeName)"
    message: the pod has a node already
  - expression: >-
      variables.annotations == variables.oldAnnotations || ({{ .resizes }}
      && variables.oldAnnotations.exists(k, k.startsWith('placement.spotwright.io/'))
      && {{ include "spotwright.sameBut" (dict "new" "variables.annotations" "old" "variables.oldAnnotations" "except" (list "placement.spotwright.io/original")) }})
    message: Spotwright may annotate only a pod that asks to be resized, and only with its first size
{{- end }}

{{- define "spotwright.policy.resize" }}
name: resize
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/resize]}
validations:
  # A throttle must be liftable after the pod has withdrawn its consent.
  - expression: >-
      variables.old.metadata.?annotations.orValue({}).exists(k,
      ({{ .resizes }} && k.startsWith('placement.spotwright.io/')) || ({{ .risk }} && k == 'risk.spotwright.io/actions'))
      || ({{ .risk }} && variables.new.spec.?initContainers == variables.old.spec.?initContainers
      && variables.new.spec.containers.all(c, variables.old.spec.containers.exists(o, o.name == c.name
      && c.resources.?requests == o.resources.?requests && c.resources.?limits.?memory == o.resources.?limits.?memory
      && c.resources.?limits.?cpu.hasValue() == o.resources.?limits.?cpu.hasValue()
      && !quantity(c.resources.?limits.?cpu.orValue('0')).isLessThan(quantity(o.resources.?limits.?cpu.orValue('0'))))))
    message: Spotwright may resize only a pod whose annotations allow it
{{- end }}

{{- define "spotwright.policy.nodes" }}
name: nodes
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
variables:
  - {name: taints, expression: "variables.new.spec.?taints.orValue([])"}
  - {name: oldTaints, expression: "variables.old.spec.?taints.orValue([])"}
validations:
  - expression: {{ printf "%s && %s" (include "spotwright.keeps" (list "metadata")) (include "spotwright.keeps" (list "spec" "taints")) | quote }}
    message: Spotwright may change nothing on a node but its taints
  - expression: >-
      variables.oldTaints.all(t, t in variables.taints || t.key in ['spotwright.io/reserved', 'risk.spotwright.io/at-risk'])
    message: Spotwright may lift only its own taints
  - expression: >-
      variables.taints.all(t, t in variables.oldTaints
      || ({{ .risk }} && t.key == 'risk.spotwright.io/at-risk' && t.effect == 'PreferNoSchedule'))
    message: Spotwright may add no taint but the risk agent's, which is only a preference
{{- end }}

{{- define "spotwright.policy.guards" }}
name: guards
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE{{ if .standalone }}, DELETE{{ end }}], resources: [pods]}
validations:
  - expression: >-
      'spotwright.io/guard' in (request.operation == 'CREATE' ? variables.new : variables.old).metadata.?labels.orValue({})
    message: Spotwright may create and delete no pod but a guard
  # Fields are listed by name, so that one which a later Kubernetes adds is refused too.
  - expression: >-
      request.operation == 'DELETE' || variables.new.spec.all(k, k in ['activeDeadlineSeconds', 'affinity', 'automountServiceAccountToken',
      'containers', 'dnsPolicy', 'enableServiceLinks', 'imagePullSecrets', 'nodeName', 'preemptionPolicy', 'priority',
      'priorityClassName', 'restartPolicy', 'schedulerName', 'securityContext', 'serviceAccount', 'serviceAccountName',
      'terminationGracePeriodSeconds', 'tolerations'])
      && variables.new.spec.?priorityClassName.orValue('') in ['spotwright-guard', 'spotwright-gate']
      && (variables.new.spec.priorityClassName == 'spotwright-guard' || variables.new.spec.containers.all(c, !c.?resources.?requests.hasValue()))
      && variables.new.spec.?activeDeadlineSeconds.orValue(601) <= 600
      && !variables.new.spec.?automountServiceAccountToken.orValue(true)
      && variables.new.spec.containers.all(c, c.image == {{ .guardImage | quote }}
      && !c.?securityContext.?allowPrivilegeEscalation.orValue(true) && !c.securityContext.?capabilities.?add.hasValue()
      && c.all(k, k in ['image', 'imagePullPolicy', 'name', 'resources', 'securityContext', 'terminationMessagePath', 'terminationMessagePolicy']))
    message: a guard is a pause container with no token and no volume, that ends within 10 minutes and has the lowest priority or no requests
{{- end }}

{{- define "spotwright.policy.claims" }}
name: node-claims
rules:
  - {apiGroups: [karpenter.sh], apiVersions: ["*"], operations: [CREATE, DELETE], resources: [nodeclaims]}
validations:
  - expression: >-
      request.operation == 'DELETE' || 'spotwright.io/policy' in variables.new.metadata.?labels.orValue({})
      && variables.new.metadata.?ownerReferences.orValue([]).exists(o,
      o.kind == 'NodePool' && o.name == variables.new.metadata.labels[?'karpenter.sh/nodepool'].orValue(''))
    message: a NodeClaim of Spotwright's must name its SpotPolicy, and a NodePool as its owner
  # Our own claims inherit the annotation from their NodePool, and one that is stuck must still go.
  - expression: >-
      request.operation == 'CREATE' || 'spotwright.io/policy' in variables.old.metadata.?labels.orValue({})
      || variables.old.metadata.?annotations[?'karpenter.sh/do-not-disrupt'].orValue('') != 'true'
    message: Spotwright may not delete another's NodeClaim that is marked do-not-disrupt
{{- end }}

{{- define "spotwright.policy.state" }}
name: state
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
  {{- if .standalone }}
  - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [leases]}
  {{- end }}
validations:
  - expression: >-
      variables.new.metadata.name in (request.resource.resource == 'leases'
      ? ['spotwright'] : ['spotwright-hold', 'spotwright-risk', 'spotwright-score-ledger', 'spotwright-state'])
    message: Spotwright may create only its own Lease and state
{{- end }}

{{- define "spotwright.policy.scale" }}
name: scale
rules:
  - {apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments/scale, statefulsets/scale]}
validations:
  - expression: "variables.new.spec.?replicas.orValue(0) > 0"
    message: Spotwright may not scale a workload to zero
{{- end }}

{{- define "spotwright.policy.webhook" }}
name: webhook
rules:
  - {apiGroups: [admissionregistration.k8s.io], apiVersions: ["*"], operations: [UPDATE], resources: [mutatingwebhookconfigurations]}
variables:
  - {name: hook, expression: "variables.new.webhooks[0]"}
  - {name: oldHook, expression: "variables.old.webhooks[0]"}
validations:
  - expression: >-
      size(variables.new.webhooks) == 1 && {{ include "spotwright.keeps" (list "metadata") }}
      && {{ include "spotwright.sameBut" (dict "new" "variables.hook" "old" "variables.oldHook" "except" (list "clientConfig")) }}
      && {{ include "spotwright.sameBut" (dict "new" "variables.hook.clientConfig" "old" "variables.oldHook.clientConfig" "except" (list "caBundle")) }}
    message: Spotwright may change nothing in its webhook but the caBundle
{{- end }}

{{- define "spotwright.policy.autoscalers" }}
name: autoscalers
rules:
  - {apiGroups: [autoscaling], apiVersions: ["*"], operations: [UPDATE], resources: [horizontalpodautoscalers]}
  - {apiGroups: [spotwright.io], apiVersions: ["*"], operations: [UPDATE], resources: [predictivescalers]}
validations:
  - expression: {{ printf "%s && %s" (include "spotwright.keeps" (list "metadata")) (include "spotwright.keeps" (list "spec" "minReplicas")) | quote }}
    message: Spotwright may change nothing in an autoscaler but minReplicas
{{- end }}

{{- define "spotwright.policy.evictions" }}
name: evictions
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
validations:
  # An eviction does not show the pod, so its annotations cannot be checked here.
  - expression: "request.namespace != 'kube-system'"
    message: Spotwright may evict no pod of kube-system
{{- end }}

{{- $wanted := dict
  "pods" (or $steers $resizes)
  "resize" (or $resizes $risk)
  "nodes" (and $standalone (or $steers $risk))
  "claims" (and $standalone (not .Values.readOnly))
  "guards" (not .Values.readOnly)
  "state" true
  "scale" (or $scales $risk)
  "webhook" $scales
  "autoscalers" $risk
  "evictions" (and $standalone $risk) }}
{{- $switches := dict "guardImage" (include "spotwright.guardImage" .) "standalone" $standalone "steers" (not (not $steers)) "resizes" (not (not $resizes)) "risk" (not (not $risk)) }}
{{- range $policy, $isWanted := $wanted }}
{{- if $isWanted }}
{{- $parts := include (print "spotwright.policy." $policy) $switches | fromYaml }}
{{- include "spotwright.policy" (set (set $parts "root" $) "account" $account) }}
{{- end }}
{{- end }}
