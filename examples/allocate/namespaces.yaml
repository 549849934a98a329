apiVersion: v1
kind: Namespace
metadata:
  name: billing
  annotations:
    # Files on its volumes belong to these UIDs.
    openshift.io/sa.scc.uid-range: 1000700000/10000
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    team: storefront
