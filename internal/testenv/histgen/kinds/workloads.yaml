- weight: 6
  pod: [spec, template, spec]
  base:
    apiVersion: apps/v1
    kind: Deployment
    spec: &selected {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}}}
  choices:
  - &replicas
    any: [spec: {replicas: 3}, spec: {replicas: 0}, spec: {replicas: null}]
  - &selector
    rare: true
    any: [spec: {selector: {matchLabels: {tier: front}}, template: {metadata: {labels: {tier: front}}}}]
  - &podMetadata
    any:
    - spec: {template: {metadata: {annotations: {checksum: a1}, labels: {version: v1}}}}
    - spec: {template: {metadata: {annotations: {checksum: b2}, creationTimestamp: null}}}
  - any:
    - spec: {strategy: {type: Recreate}}
    - spec: {strategy: {type: Recreate, rollingUpdate: null}}
    - spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0}}}
    - spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}}}
  - any: [spec: {revisionHistoryLimit: 2, minReadySeconds: 90}, spec: {progressDeadlineSeconds: 60}]
- weight: 2
  pod: [spec, template, spec]
  base: {apiVersion: apps/v1, kind: DaemonSet, spec: *selected}
  choices:
  - *selector
  - *podMetadata
  - any:
    - spec: {updateStrategy: {type: OnDelete}}
    - spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}}
    - spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}}
- weight: 2
  pod: [spec, template, spec]
  base: {apiVersion: apps/v1, kind: StatefulSet, spec: *selected}
  choices:
  - *replicas
  - *selector
  - any:
    - spec: {updateStrategy: {type: OnDelete}}
    - spec: {updateStrategy: {type: RollingUpdate}}
    - spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}}
  - any: [spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}, spec: {podManagementPolicy: OrderedReady}]
  - rare: true
    any: [spec: {serviceName: web}, spec: {podManagementPolicy: Parallel}]
  - rare: true
    any:
    - spec: {volumeClaimTemplates: [{metadata: {name: state}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}
    - spec: {volumeClaimTemplates: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: state}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}
    - spec: {volumeClaimTemplates: [{metadata: {name: state}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]}
- pod: [spec, template, spec]
  base: {apiVersion: apps/v1, kind: ReplicaSet, spec: *selected}
  choices: [*replicas, *selector]
- pod: [spec, template, spec]
  base: {apiVersion: v1, kind: ReplicationController, spec: {template: {metadata: {labels: {app: web}}}}}
  choices: [*replicas, *podMetadata]
- pod: [spec, template, spec]
  frozenPod: true
  base: {apiVersion: batch/v1, kind: Job, spec: {template: {spec: {restartPolicy: Never}}}}
  choices:
  - any: [spec: {backoffLimit: 2}, spec: {ttlSecondsAfterFinished: 600, activeDeadlineSeconds: 60}, spec: {suspend: true}]
  - any: [spec: {parallelism: 2}, spec: {parallelism: 3, completions: 1}]
  - rare: true
    any: [spec: {completions: 4}, spec: {podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}]
- weight: 2
  pod: [spec, jobTemplate, spec, template, spec]
  base: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: 0 3 * * *, jobTemplate: {spec: {template: {spec: {restartPolicy: OnFailure}}}}}}
  choices:
  - any: [spec: {concurrencyPolicy: Forbid, suspend: true}, spec: {successfulJobsHistoryLimit: 0, timeZone: Etc/UTC}]
  - any: [spec: {jobTemplate: {spec: {backoffLimit: 1}}}, spec: {jobTemplate: {metadata: {labels: {job: nightly}}}}]
- pod: [spec]
  frozenPod: true
  excludes: LimitRange
  base: {apiVersion: v1, kind: Pod}
  choices:
  - any: [spec: {containers: [{name: web, image: example.com/web:3.0}]}]
- weight: 2
  base: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 5}}
  choices:
  - any: [spec: {minReplicas: 3}, spec: {maxReplicas: 2}]
  - any:
    - {apiVersion: autoscaling/v1}
    - {apiVersion: autoscaling/v1, spec: {targetCPUUtilizationPercentage: 60}}
    - spec: {metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]}
    - spec: {metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1024Mi}}}]}
    - spec: {metrics: [{type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 1000}}}]}
    - spec: {behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}
    - spec: {behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 30}]}}}
- base: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {selector: {matchLabels: {app: web}}}}
  choices:
  - any: [spec: {minAvailable: 1}, spec: {maxUnavailable: 25%}, spec: {maxUnavailable: 0}]
  - any: [spec: {selector: {matchLabels: {tier: front}}}, spec: {unhealthyPodEvictionPolicy: AlwaysAllow}]
