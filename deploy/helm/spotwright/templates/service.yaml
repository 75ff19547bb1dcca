apiVersion: v1
kind: Service
metadata:
  name: spotwright
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spotwright.labels" . | nindent 4 }}
spec:
  selector: {{- include "spotwright.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 8480
      targetPort: spotwright-http
    {{- if .Values.grpc.enabled }}
    - name: grpc
      port: 50051
      targetPort: spotwright-grpc
    {{- end }}
    {{- if include "spotwright.scales" . }}
    - name: floor
      port: {{ include "spotwright.webhookPort" . }}
    {{- end }}
