{{- if include "spotwright.scales" . }}
{{- $account := eq .Values.mode "sidecar" | ternary .Values.karpenterServiceAccount "spotwright" }}
# Shortens the HPA controller's steps down to a PredictiveScaler's floor. A write that gets no answer goes through as
# it is, so no floor outlives Spotwright. Each replica adds its own certificate to the caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: spotwright-floor
  labels: {{- include "spotwright.labels" . | nindent 4 }}
webhooks:
  - name: floor.spotwright.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service: {name: spotwright, namespace: {{ .Release.Namespace | quote }}, path: /floor, port: {{ include "spotwright.webhookPort" . }}}
    rules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments/scale, statefulsets/scale], scope: Namespaced}
    {{- with .Values.scaling.namespaces }}
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
    {{- end }}
    matchConditions:
      # A step up never waits for us. Our own dry run asks whether the webhook is reached.
      - name: a-step-down-of-an-hpa-or-our-probe
        expression: >-
          request.userInfo.username in ['system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:kube-controller-manager']
          ? object.spec.?replicas.orValue(0) < oldObject.spec.?replicas.orValue(0)
          : request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace $account | quote }}
          && object.spec.?replicas.orValue(0) == 2147483647
{{- end }}
