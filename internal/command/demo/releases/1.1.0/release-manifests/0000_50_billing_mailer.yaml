apiVersion: apps/v1
kind: Deployment
metadata:
  name: mailer
  namespace: billing
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
spec:
  selector:
    matchLabels:
      app: mailer
  template:
    metadata:
      labels:
        app: mailer
    spec:
      containers:
        - name: mailer
          image: images.example/mailer:1.1.0
