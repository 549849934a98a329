# Needs the node's network, so no edit helps: it needs a grant.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: probe
spec:
  selector:
    matchLabels: {app: probe}
  template:
    metadata:
      labels: {app: probe}
    spec:
      serviceAccountName: probe
      hostNetwork: true
      containers:
        - name: probe
          image: registry.example.com/shop/probe:1.4
          ports:
            - containerPort: 9115
