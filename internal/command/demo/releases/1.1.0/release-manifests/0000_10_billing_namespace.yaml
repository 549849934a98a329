apiVersion: v1
kind: Namespace
metadata:
  name: billing
  labels:
    team: billing
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
