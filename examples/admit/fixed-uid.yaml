# The commonest refusal: a UID and a group that are not the namespace's.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      serviceAccountName: db
      securityContext:
        fsGroup: 999
      containers:
        - name: db
          image: registry.example.com/shop/db:16
          securityContext:
            runAsUser: 999
