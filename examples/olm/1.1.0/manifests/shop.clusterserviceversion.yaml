apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: shop.v1.1.0
spec:
  version: 1.1.0
  replaces: shop.v1.0.0
  install:
    strategy: deployment
    spec:
      deployments:
        - name: shop-operator
          spec:
            selector:
              matchLabels: {app: shop}
            template:
              metadata:
                labels: {app: shop}
              spec:
                containers:
                  - name: operator
                    image: registry.example.com/shop/operator:1.1.0
