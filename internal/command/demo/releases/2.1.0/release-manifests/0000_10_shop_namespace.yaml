apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    team: shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
