apiVersion: v2
name: spotwright
description: Has Karpenter launch the best mix of spot nodes for the pods that wait
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [karpenter, spot, autoscaling]
