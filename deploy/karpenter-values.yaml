# Values for Karpenter's own chart that add Spotwright to its pods. See docs/install.md.
#
# Copy this file and fill in `image` and `--region`. Helm replaces lists, so merge in any sidecars
# or extra volumes that you already have. For gRPC, remove each `#grpc ` and create the two Secrets.

# What the Service of our chart selects.
podLabels:
  spotwright.io/sidecar: "true"

controller:
  sidecarContainer:
    # It has no probes: a container that is unready or restarting makes Karpenter's pod unready.
    - name: spotwright
      # Left empty, the API server refuses the upgrade and Karpenter runs on as it was.
      image: ""
      args:
        - serve
        - --cluster
        - --log-format=json
        - --live
        - --state-dir=/var/lib/spotwright
        - --region=us-east-1
        # Karpenter has 8080 and 8081.
        - --http=$(POD_IP):8480
        - --allow-remote-http
        # With `scaling.enabled` in our chart, add these too:
        # - --scaling
        # - --prometheus-url=http://prometheus-operated.monitoring:9090
        # - --floor-webhook=$(POD_IP):9443
        #grpc - --listen=$(POD_IP):50051
        #grpc - --tls-cert=/etc/spotwright/tls/tls.crt
        #grpc - --tls-key=/etc/spotwright/tls/tls.key
        #grpc - --token-file=/etc/spotwright/token/token
      env:
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
      ports:
        - {name: spotwright-http, containerPort: 8480}
        #grpc - {name: spotwright-grpc, containerPort: 50051}
      resources:
        requests: {cpu: 250m, memory: 256Mi}
        limits: {memory: 512Mi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
  sidecarVolumeMounts:
    - {name: spotwright-state, mountPath: /var/lib/spotwright}
    #grpc - {name: spotwright-tls, mountPath: /etc/spotwright/tls, readOnly: true}
    #grpc - {name: spotwright-token, mountPath: /etc/spotwright/token, readOnly: true}

extraVolumes:
  - {name: spotwright-state, emptyDir: {}}
  #grpc - {name: spotwright-tls, secret: {secretName: spotwright-tls}}
  #grpc - {name: spotwright-token, secret: {secretName: spotwright-token}}
