# Allowed by restricted, which only clusters born by 4.10 grant to everyone.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: backup
              image: registry.example.com/shop/backup:1.0
              securityContext:
                allowPrivilegeEscalation: true
