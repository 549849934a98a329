apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: shop.v2.0.0
spec:
  version: 2.0.0
  replaces: shop.v1.1.0
  install:
    strategy: deployment
    spec:
      deployments:
        - name: shop-operator
          spec:
            selector:
              matchLabels: {app: shop-operator}
            template:
              metadata:
                labels: {app: shop-operator}
              spec:
                containers:
                  - name: operator
                    image: registry.example.com/shop/operator:2.0.0
