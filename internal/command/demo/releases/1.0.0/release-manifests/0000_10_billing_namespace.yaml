apiVersion: v1
kind: Namespace
metadata:
  name: billing
  labels:
    team: billing
    openshift.io/run-level: "0"
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
