# standalone: a Deployment of our own.
# sidecar: everything but the pods. Install it in Karpenter's namespace; deploy/karpenter-values.yaml adds the container.
mode: standalone

# In sidecar mode, the ServiceAccount of Karpenter's pods, which is given our rights.
karpenterServiceAccount: karpenter

# Takes away every right to write but to our own status, state and Events. Policies, scalers and agents only observe.
# In sidecar mode, also add the flag --read-only.
readOnly: false

# Lets us add a toleration or our label to a waiting pod and lift our taint from a node, which leads the pod to the node bought for it.
# If false, also set `provisioning.steering: false` in each SpotPolicy.
steering: true

guard:
  # The pause pods that guard nodes in a wave. Empty is Kubernetes's own pause image. In sidecar mode, also pass --guard-image.
  image: ""

grpc:
  # Opens gRPC to the cluster, on the Service's port 50051. A stand-alone install then needs both Secrets.
  enabled: false
  # A Secret with the keys `tls.crt` and `tls.key`.
  tlsSecret: ""
  # A Secret whose key `token` is the bearer token.
  tokenSecret: ""
  # A Secret whose key `ca.crt` is the authority of KEDA's client certificate, which opens the external scaler alone.
  kedaCaSecret: ""

scaling:
  # Runs PredictiveScalers, and grants what they need. It needs `prometheus.url`, or in sidecar mode the
  # flags --scaling, --prometheus-url and --floor-webhook=$(POD_IP):9443.
  enabled: false
  # The namespaces whose workloads may be scaled. None stands for all.
  namespaces: []
  # The pods' port for the webhook that holds a floor under an HPA. The API server must be able to reach it.
  webhookPort: 9443

# Needs prometheus.url. In sidecar mode, also add the flags in docs/placement.md.
placement:
  # The scheduler extender: "" is off, then observe, then act.
  extender: ""
  # In-place resizing of pods that give bounds, likewise. act grants `patch` on pods and pods/resize.
  resize: ""
  # A Secret with `tls.crt`, `tls.key` and `ca.crt` for the extender and its callers. By default the chart makes one.
  tlsSecret: ""
  # A second kube-scheduler that asks the extender, for pods with `schedulerName: spotwright`. EKS needs it.
  # Helm never deletes it, since those pods would be stranded: see docs/placement.md.
  scheduler:
    enabled: false
    # registry.k8s.io/kube-scheduler at the cluster's version by default.
    image: ""
    replicas: 2
    priorityClassName: system-cluster-critical
    resources:
      requests:
        cpu: 100m
        memory: 256Mi

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap labelled for Grafana's dashboard sidecar.
  dashboard: false
  # Added to all three, for your Prometheus's selectors.
  labels: {}

risk:
  # Runs the risk agent, and grants what its mode needs. In sidecar mode also pass the flags in docs/risk.md.
  enabled: false
  # observe: record and propose. act: also advise plans, and act on the pods that allow it.
  mode: observe
  # The rest is read in standalone mode only. Each threshold is a risk up to 1, or `never`.
  replicateAt: 0.83
  migrateAt: 0.7
  throttleAt: 0.5
  # A ConfigMap whose key `model` is a file of `spotwright risk train`.
  modelConfigMap: ""
  # A PersistentVolumeClaim that every replica can mount. Without one, records go with their pod.
  recordsClaim: ""

# The rest is read in standalone mode only.

image:
  # Required. Build it from deploy/Dockerfile.
  repository: ""
  # The chart's version by default.
  tag: ""
  # Such as sha256:…. It takes the place of the tag.
  digest: ""
  pullSecrets: []

# One leads; the others take over when its Lease lapses.
replicas: 2

podDisruptionBudget:
  enabled: true

# Admits traffic to the ports in use alone.
networkPolicy:
  enabled: true
  # The peers that may reach metrics and the dashboard, and gRPC. None stands for all.
  httpFrom: []
  grpcFrom: []
  # Egress rules. With any, we reach nothing else: allow DNS, the API server, AWS and Prometheus.
  egress: []

market:
  # Reads prices and placement scores from AWS, with the rights in deploy/iam-policy.json.
  live: true
  # The cluster's region. Required with `live`.
  region: ""
  # A ConfigMap whose key `market` is a snapshot or a CSV of offers. With `live`, it is the starting point.
  configMap: ""

prometheus:
  # The Prometheus that the agents read, such as http://prometheus-operated.monitoring:9090.
  url: ""
  # A Secret whose key `token` is a bearer token for it.
  tokenSecret: ""

# Such as eks.amazonaws.com/role-arn.
serviceAccountAnnotations: {}

# Further flags of `spotwright serve`, and further environment.
extraArgs: []
extraEnv: []

resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 512Mi

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
# Stays off the nodes that Karpenter may take away, and spreads over the others.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - key: karpenter.sh/nodepool
              operator: DoesNotExist
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: spotwright
