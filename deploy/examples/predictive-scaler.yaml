# Shows what would be done for shop/storefront.yaml. Beside an HPA, the limits may be left out. See docs/scaling.md.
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
