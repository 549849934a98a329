replicas: 1
persistence:
  enabled: false
