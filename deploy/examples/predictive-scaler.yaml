# Shows what would be done for shop/storefront.yaml. See docs/scaling.md.
apiVersion: spotwright.io/v1alpha1
kind: PredictiveScaler
metadata:
  name: storefront
  namespace: shop
spec:
  scaleTargetRef:
    kind: Deployment
    name: storefront
  mode: Observe
  minReplicas: 2
  maxReplicas: 40
