{{- $placement := .Values.placement | default dict }}
{{- $scheduler := $placement.scheduler | default dict }}
{{- if $scheduler.enabled }}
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
{{- range $role := list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spotwright-as-{{ $role }}
  labels: {{- $labels | nindent 4 }}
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
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with (.Values.affinity | default dict).nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
{{- end }}
