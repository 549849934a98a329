image: registry.example.com/notes:2.4.0
storage:
  enabled: false
  size: 8Gi
