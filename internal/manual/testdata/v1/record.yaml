apiVersion: v1
binaryData:
  inventory.json.gz: H4sIAAAAAAAA/4SQsa7iMBBF+/0KdGtHm0ACwvX+wm4TpRjbE7BwnJHtgFaIf38yj/51lnXnnjMzPnFJ6ybQIJEMhZuPDhp/WML6f+FYoBBp4SxkGRr5usrnCxoPNlAg8f84Zb/GT8/veweFzdem1pxtZ4d9c5xbbvp5GJqza01zmE+mm1s62q6Gc6Glagyu7/p2T8b2Zk+nY1ViKdDjE0LlCj0iC1soJJbgLWVM9U35jc9cdg9frrvbZtiWsMuWAuP1zmTvNoYeRyxcyFEhKAQyHOrqa3CYJgXh6Hy8QD9hKSXP7if6nULtPVTK+oic8ntioUgXTtD4yFSIcKLyfaq/4qhUt9dr+vUVAAD//4l75D6LAQAA
data:
  record.json: |-
    {
      "schemaVersion": 1,
      "name": "shop",
      "namespace": "shop",
      "bornIn": "1.0.0",
      "adopted": true,
      "history": [
        {
          "state": "Partial",
          "version": "2.0.0",
          "startedTime": "2026-01-05T10:15:00Z",
          "completionTime": "2026-01-05T10:25:00Z",
          "acceptedRisks": [
            "the pods of Deployment shop/web cannot start"
          ]
        },
        {
          "state": "Completed",
          "version": "1.0.0",
          "startedTime": "2026-01-05T09:15:00Z",
          "completionTime": "2026-01-05T09:16:00Z"
        }
      ],
      "conditions": [
        {
          "type": "Available",
          "status": "True",
          "lastTransitionTime": "2026-01-05T09:16:00Z",
          "reason": "Applied",
          "message": "Done applying 1.0.0"
        },
        {
          "type": "Progressing",
          "status": "False",
          "lastTransitionTime": "2026-01-05T10:25:00Z",
          "reason": "TimedOut",
          "message": "Stopped on the way to 2.0.0"
        },
        {
          "type": "Failing",
          "status": "True",
          "lastTransitionTime": "2026-01-05T10:25:00Z",
          "reason": "TimedOut",
          "message": "Deployment shop/web is not ready"
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    vestige-k8s.github.io/release: shop
  name: vestige.release.shop
  namespace: shop
