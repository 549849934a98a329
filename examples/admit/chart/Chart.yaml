apiVersion: v2
name: cache
version: 1.0.0
description: A chart whose default UID OpenShift refuses.
