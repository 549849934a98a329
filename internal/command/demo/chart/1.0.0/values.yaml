image: registry.example.com/notes:2.4.0
persistence:
  enabled: false
  size: 8Gi
