apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    team: shop
    openshift.io/run-level: "1"
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
