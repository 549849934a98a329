apiVersion: v1
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: '2'
      meta.helm.sh/release-name: shop
      meta.helm.sh/release-namespace: shop
    creationTimestamp: '2026-12-30T05:16:53Z'
    generation: 2
    labels:
      app.kubernetes.io/managed-by: Helm
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:meta.helm.sh/release-name: {}
            f:meta.helm.sh/release-namespace: {}
          f:labels:
            .: {}
            f:app.kubernetes.io/managed-by: {}
        f:spec:
          f:progressDeadlineSeconds: {}
          f:replicas: {}
          f:revisionHistoryLimit: {}
          f:selector: {}
          f:strategy:
            f:type: {}
          f:template:
            f:metadata:
              f:labels:
                .: {}
                f:app: {}
            f:spec:
              f:containers:
                k:{"name":"shop"}:
                  .: {}
                  f:image: {}
                  f:imagePullPolicy: {}
                  f:name: {}
                  f:resources: {}
                  f:terminationMessagePath: {}
                  f:terminationMessagePolicy: {}
                  f:volumeMounts:
                    .: {}
                    k:{"mountPath":"/data"}:
                      .: {}
                      f:mountPath: {}
                      f:name: {}
              f:dnsPolicy: {}
              f:restartPolicy: {}
              f:schedulerName: {}
              f:securityContext: {}
              f:terminationGracePeriodSeconds: {}
              f:volumes:
                .: {}
                k:{"name":"data"}:
                  .: {}
                  f:name: {}
                  f:persistentVolumeClaim:
                    .: {}
                    f:claimName: {}
      manager: helm
      operation: Update
      time: '2026-12-30T05:16:53Z'
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:template:
            f:spec:
              f:hostPID: {}
      manager: kubectl-edit
      operation: Update
      time: '2026-12-30T05:16:54Z'
    name: shop
    namespace: shop
    resourceVersion: '1470'
    uid: 7245d73b-641e-4e66-96a2-3e83b621b38a
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: shop
    strategy:
      type: Recreate
    template:
      metadata:
        labels:
          app: shop
      spec:
        containers:
        - image: registry.example/shop:1.0.0
          imagePullPolicy: IfNotPresent
          name: shop
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          volumeMounts:
          - mountPath: /data
            name: data
        dnsPolicy: ClusterFirst
        hostPID: true
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
        volumes:
        - name: data
          persistentVolumeClaim:
            claimName: shop-data
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      meta.helm.sh/release-name: shop
      meta.helm.sh/release-namespace: shop
    creationTimestamp: '2026-12-30T05:16:53Z'
    finalizers:
    - kubernetes.io/pvc-protection
    labels:
      app.kubernetes.io/managed-by: Helm
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:meta.helm.sh/release-name: {}
            f:meta.helm.sh/release-namespace: {}
          f:labels:
            .: {}
            f:app.kubernetes.io/managed-by: {}
        f:spec:
          f:accessModes: {}
          f:resources:
            f:requests:
              .: {}
              f:storage: {}
          f:volumeMode: {}
      manager: helm
      operation: Update
      time: '2026-12-30T05:16:53Z'
    name: shop-data
    namespace: shop
    resourceVersion: '1439'
    uid: f795b94d-556e-4a91-b7b4-d31934b5294d
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
- apiVersion: v1
  data:
    release: SDRzSUFBQUFBQUFDLzV4VmYyK2pPaGI5S3NqN2I5cENNbWtYcFBralpBYVNOaVdUcE1YQVpMUXl4Z0VhMjdEWXBFMnFmUGVWbmViSDdKc1o2VDJrcXZYMTlibm5ITjlldndPT0dBRU9FRVZWZ3c0bythb0N6anRZbFkyUS84bElUYXN0eVlBRHVtYjM5c3JxWHZYTUo3UHZXTGRPMzdxMmUvMS9mK3A5TXEwRWRBQkZmL05BUmlpUk9sVXZCRzdLV3BZVkJ3NFljeUVScFFhdVdLMlNRQWNJaVdRcmdBTk9KZllkZ0F2VVNFV1hFWWt5SkpINisyZEJHOUtJQTZoMWJWNmJvQU5RWFlhbjRLYXJjR2lGMThEaExhVWRJQW1yS1pKRUFPZjdDZXdVdkZHdzExdkVxQ0t0SzRJNGN1dVFoVnZjcFp2MHBjcmp5SDNGVzd2N09Lc2JCUHZyYWVsK1RTSlhwRDBxRTlnM2g4eWltZSt0NDJoZVRQTXFIL3Y5SW9YUHQrT1J2QnNQKzRzRXZ0RTRDdWhrcmVQNUtqSWZjTStsOGE1NkdBL2RyY0pDTUNqd3JzcEpUK1FUbWhUcEtLUjQyei92YlYxN05hdnk4U2d3TWZQTUJHYjlhZW5lWlNQNm1qeFYrVE1MWHpBTGk4d1A3V0U1eUhFM0ZBa016TFEzdmxYcjhkQ1ZjVFIvUVYvZmlwaUZRdGZxZXEvNHk3SG1QVTM5c01EZDUvYUplVEpadUxiaU9SNjZaZ0t0MTlUM3pPUko4UjNrWS8vLzlBNDF2b2poUFUxSGowcDNnVWVEUCtpMzdBOU9PK3lITHhjWUwybTNiOGFRdGtsMHZ6dkhCL0xzYVZDbHZjSERSMXlkcVZQb2NlVUJaaUZIVVdCaXZtNlRxQ2pTeUJYSnd0NGgzMzZkY3MzbEMvSzliVGJzUTRXUG9OMk9SNVk5NVBKdXNuRHJwQnkwSWZORUJzUGRoTHNVODZER3ZUbE5XVUFuTEd4amVDOFNPTXNQdnB6cWQ5UHVtNVhDTUVoN1ladU5Iai84UHZ4TUZ1NWRxdng4cXZMRTk4eDQ4WnFuMExaU1BwL0YwYnlhbG9PTmpsOWdac3dXR2JRbzNsVVBGemh0REMwNkxWM3QrMlVON090ZTNXVisyR1plc2tsSG9VeWVBeEZES2xXUHhOMjNBa0ZyK25IK2ptd0g3VE5UL2VIdGtrVmZ4NVVQRXpndk10K3poNlVwSjdPNndENDkrVFF0M2N2K24rbDRGSmlxLzhNUHZqTmR4M3hJWVdqR0d1dXI5dUtvLzdkOXRyQU9tbmp3bXNDRGZ6RU1YcElvMkQxQmU1MUVqN2RqVHk0UzZLM0QzbjJkK2VFM2RTZVIvbis0cDdoclc1Z0ZaNzlVTEFvcDdzMTNTaS91elRlWUhYcms4VG1yVjdQNmptek5QSUg5dGI3Ly9QTm5zUC9SQVJ0RVd6VW4za0d0Qm9xUWhHT2lsb1NqbEtyUnRrSlVrSDBITktTbUpVWUNPTmErQXdRdUNFUEhnYk1xcVFKUkN6WFNLcjRxOHo5aHlxWWwrMzBITU1UTEZSRVNPT0RxNm1ySi8yVXNxcmJCeERIVWpMcjV4Y2hhOHZQc2M0eU50ZVRya21lTzhlMVlTWVlWYlJrWlVsU3lKVDhPVldmSkRVTU53Z1B5bFlvdHVhZ0oxanNJWXlMRVk1VVI0UmpmNXdSbHNDa2xtWEpNZnFqOWhnak5TK2hzdGY1dlM0UVVqdkV1Wk5XZ25EaUc1WmY3SmY5SE1sQmRpNXV6bGkvNmVXQ0V5OThLdU9CK3ZCZkhzTlJTeUFaSmttOGQ0MTF1YStJWWM0SWJnaVRaNjExQ0NaWlY4NkdESVltTENVb0pWVkpRWFIvUWRlcVI5VEgxa29qNjZLK1BHY2FKbWZwd3hTVXFPV25FS1hUMWt3N2o0eXVaZHJFaGVTbGtzNzBtYjBnOW5Ob3lSNzk3NTl5TnZ1TEhxdVh5REt1QTN3L0lpbWZIWUdyL0c1S0ZZOXlveVA2WWVUaitWMEtIcGppaTFiL3FLTWQ0eCtwMzhITXI3WmY4OHAyMk92clJGVFhDcDJkOC83OEFBQUQvL3pWN0svT25DQUFB
  kind: Secret
  metadata:
    creationTimestamp: '2026-12-30T05:16:53Z'
    labels:
      modifiedAt: '1798607813'
      name: shop
      owner: helm
      status: deployed
      version: '1'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:release: {}
        f:metadata:
          f:labels:
            .: {}
            f:modifiedAt: {}
            f:name: {}
            f:owner: {}
            f:status: {}
            f:version: {}
        f:type: {}
      manager: Helm
      operation: Update
      time: '2026-12-30T05:16:53Z'
    name: sh.helm.release.v1.shop.v1
    namespace: shop
    resourceVersion: '1443'
    uid: 6cd39d59-2eab-45e6-8487-0e0a2c5a268a
  type: helm.sh/release.v1
kind: List
metadata:
  resourceVersion: ''
