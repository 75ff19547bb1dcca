{{- if eq .Values.mode "standalone" }}
{{- $market := .Values.market }}
{{- $grpc := .Values.grpc }}
{{- $prometheus := .Values.prometheus | default dict }}
{{- $placement := .Values.placement | default dict }}
{{- $risk := .Values.risk | default dict }}
{{- $repository := required "set image.repository to the image that you built from deploy/Dockerfile" .Values.image.repository }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spotwright
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "spotwright.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "spotwright.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: spotwright
      # A Service called spotwright would otherwise fill SPOTWRIGHT_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: spotwright
          {{- with .Values.image.digest }}
          image: {{ printf "%s@%s" $repository . | quote }}
          {{- else }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          {{- end }}
          args:
            - serve
            - --cluster
            {{- if .Values.readOnly }}
            - --read-only
            {{- end }}
            - --log-format=json
            {{- with (.Values.guard | default dict).image }}
            - {{ printf "--guard-image=%s" . | quote }}
            {{- end }}
            # The pod's own address works on IPv4 and IPv6 clusters alike.
            - --http=$(POD_IP):8480
            - --allow-remote-http
            {{- if $market.live }}
            - --live
            - --state-dir=/var/lib/spotwright
            - {{ required "set market.region to the cluster's region, or market.live to false" $market.region | printf "--region=%s" | quote }}
            {{- else if $market.region }}
            - {{ printf "--region=%s" $market.region | quote }}
            {{- end }}
            {{- if $market.configMap }}
            - --market=/etc/spotwright/market/market
            {{- end }}
            {{- if $grpc.enabled }}
            - --listen=$(POD_IP):50051
            - --tls-cert=/etc/spotwright/tls/tls.crt
            - --tls-key=/etc/spotwright/tls/tls.key
            - --token-file=/etc/spotwright/token/token
            {{- if $grpc.kedaCaSecret }}
            - --keda-client-ca=/etc/spotwright/keda/ca.crt
            {{- end }}
            {{- end }}
            {{- if (.Values.scaling | default dict).enabled }}
            {{- $_ := required "scaling.enabled needs prometheus.url" $prometheus.url }}
            - --scaling
            {{- end }}
            {{- if include "spotwright.scales" . }}
            - --floor-webhook=$(POD_IP):{{ include "spotwright.webhookPort" . }}
            {{- end }}
            {{- with $prometheus.url }}
            - {{ printf "--prometheus-url=%s" . | quote }}
            {{- end }}
            {{- if $prometheus.tokenSecret }}
            - --prometheus-token-file=/etc/spotwright/prometheus/token
            {{- end }}
            {{- if and (or $placement.extender $placement.resize) (not $prometheus.url) }}
            {{- fail "placement needs prometheus.url" }}
            {{- end }}
            {{- with $placement.extender }}
            - --placement={{ $.Values.readOnly | default false | ternary "observe" . }}
            - --extender=$(POD_IP):8481
            - --extender-tls=/etc/spotwright/extender
            {{- end }}
            {{- with $placement.resize }}
            - --resize={{ include "spotwright.resizes" $ | empty | ternary "observe" "act" }}
            {{- end }}
            {{- if $risk.enabled }}
            - --risk={{ include "spotwright.actsOnRisk" . | empty | ternary "observe" "act" }}
            - --risk-records=/var/lib/spotwright/risk
            {{- range $action := list "replicate" "migrate" "throttle" }}
            {{- with get $risk (print $action "At") }}
            - --risk-{{ $action }}-at={{ . }}
            {{- end }}
            {{- end }}
            {{- if $risk.modelConfigMap }}
            - --risk-model=/etc/spotwright/risk/model
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: spotwright-http
              containerPort: 8480
            {{- if $grpc.enabled }}
            - name: spotwright-grpc
              containerPort: 50051
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: spotwright-http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: spotwright-http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/spotwright}
            {{- if $placement.extender }}
            - {name: extender, mountPath: /etc/spotwright/extender, readOnly: true}
            {{- end }}
            {{- if and $risk.enabled $risk.recordsClaim }}
            - {name: risk-records, mountPath: /var/lib/spotwright/risk}
            {{- end }}
            {{- if and $risk.enabled $risk.modelConfigMap }}
            - {name: risk-model, mountPath: /etc/spotwright/risk, readOnly: true}
            {{- end }}
            {{- if $market.configMap }}
            - {name: market, mountPath: /etc/spotwright/market, readOnly: true}
            {{- end }}
            {{- if $grpc.enabled }}
            - {name: tls, mountPath: /etc/spotwright/tls, readOnly: true}
            - {name: token, mountPath: /etc/spotwright/token, readOnly: true}
            {{- if $grpc.kedaCaSecret }}
            - {name: keda, mountPath: /etc/spotwright/keda, readOnly: true}
            {{- end }}
            {{- end }}
            {{- if $prometheus.tokenSecret }}
            - {name: prometheus, mountPath: /etc/spotwright/prometheus, readOnly: true}
            {{- end }}
      volumes:
        - name: state
          emptyDir: {}
        {{- if and $risk.enabled $risk.recordsClaim }}
        - name: risk-records
          persistentVolumeClaim:
            claimName: {{ quote $risk.recordsClaim }}
        {{- end }}
        {{- if and $risk.enabled $risk.modelConfigMap }}
        - name: risk-model
          configMap:
            name: {{ quote $risk.modelConfigMap }}
            optional: true
        {{- end }}
        {{- with $prometheus.tokenSecret }}
        - name: prometheus
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- if $placement.extender }}
        - name: extender
          secret:
            secretName: {{ $placement.tlsSecret | default "spotwright-extender" | quote }}
        {{- end }}
        {{- with $market.configMap }}
        - name: market
          configMap:
            name: {{ quote . }}
        {{- end }}
        {{- if $grpc.enabled }}
        - name: tls
          secret:
            secretName: {{ required "grpc.enabled needs grpc.tlsSecret" $grpc.tlsSecret | quote }}
        - name: token
          secret:
            secretName: {{ required "grpc.enabled needs grpc.tokenSecret" $grpc.tokenSecret | quote }}
        {{- with $grpc.kedaCaSecret }}
        - name: keda
          secret:
            secretName: {{ quote . }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
