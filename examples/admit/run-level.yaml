# The label skips SCC admission, so nothing fills in the UID that runAsNonRoot counts on.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    openshift.io/run-level: "1"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
  namespace: shop
spec:
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: registry.example.com/shop/controller:3.0
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
