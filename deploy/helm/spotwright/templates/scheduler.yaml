{{/*
A pod with `schedulerName: spotwright` waits for ever without this scheduler, and Karpenter does not see it.
So Helm keeps all of this on an uninstall. It then schedules without the extender, until it is deleted by hand.
*/}}
{{- $placement := .Values.placement | default dict }}
{{- $scheduler := $placement.scheduler | default dict }}
{{- if and $scheduler.enabled (not .Values.readOnly) }}
{{- $selector := dict "app.kubernetes.io/name" "spotwright-scheduler" }}
{{- $labels := include "spotwright.labels" . | fromYaml | merge (deepCopy $selector) | toYaml }}
{{- $host := printf "spotwright-extender.%s.svc" .Release.Namespace }}
{{- $image := $scheduler.image | default (printf "registry.k8s.io/kube-scheduler:%s" (regexFind "^v[0-9]+\\.[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spotwright-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
{{- range $role := list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spotwright-as-{{ $role }}
  labels: {{- $labels | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:{{ $role }}
subjects:
  - {kind: ServiceAccount, name: spotwright-scheduler, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spotwright-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
rules:
  # system:kube-scheduler may create a Lease, but renew only its own.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [spotwright-scheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spotwright-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: spotwright-scheduler
subjects:
  - {kind: ServiceAccount, name: spotwright-scheduler, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: spotwright-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      resourceName: spotwright-scheduler
      resourceNamespace: {{ .Release.Namespace | quote }}
    profiles:
      - schedulerName: spotwright
    extenders:
      - urlPrefix: https://{{ $host }}:8481
        filterVerb: filter
        prioritizeVerb: prioritize
        weight: 1
        nodeCacheCapable: true
        # Pods are scheduled without the extender when it is down, or takes over a second.
        ignorable: true
        httpTimeout: 1s
        enableHTTPS: true
        tlsConfig:
          serverName: {{ $host }}
          caFile: /etc/spotwright/extender/ca.crt
          certFile: /etc/spotwright/extender/tls.crt
          keyFile: /etc/spotwright/extender/tls.key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spotwright-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  replicas: {{ $scheduler.replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      serviceAccountName: spotwright-scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: kube-scheduler
          image: {{ quote $image }}
          command:
            - kube-scheduler
            - --config=/etc/spotwright/scheduler/config.yaml
            # Its own port serves only probes and metrics, so it needs no rights in kube-system.
            - --authentication-skip-lookup
          livenessProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            initialDelaySeconds: 15
            timeoutSeconds: 5
          resources: {{- toYaml $scheduler.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/spotwright/scheduler, readOnly: true}
            - {name: extender, mountPath: /etc/spotwright/extender, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: spotwright-scheduler
        - name: extender
          secret:
            secretName: {{ $placement.tlsSecret | default "spotwright-extender" | quote }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      priorityClassName: {{ $scheduler.priorityClassName | default "system-cluster-critical" | quote }}
      topologySpreadConstraints:
        {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ $key }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
        {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with (.Values.affinity | default dict).nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spotwright-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- /* A scheduler's right to a pod's status would also let it relabel the pod. */}}
{{- $rule := dict "apiGroups" (list "") "apiVersions" (list "v1") "operations" (list "UPDATE") "resources" (list "pods/status") }}
{{- $check := dict "expression" (include "spotwright.keeps" (list "metadata")) "message" "the scheduler may change only a pod's status" }}
{{- include "spotwright.policy" (dict "root" . "name" "scheduler" "account" "spotwright-scheduler" "keep" true "rules" (list $rule) "validations" (list $check)) }}
{{- end }}
