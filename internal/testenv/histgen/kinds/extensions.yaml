# No webhook here matches a request, and no service named here exists, so a server calls none of them.
- clusterScoped: true
  base:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    webhooks: &webhooks [{name: check.example.com, admissionReviewVersions: [v1], sideEffects: None}]
  choices: &webhookChoices
  - required: true
    any:
    - webhooks: [{name: check.example.com, clientConfig: {service: {namespace: $NAME, name: absent}}}]
    - webhooks: [{name: check.example.com, clientConfig: {service: {namespace: $NAME, name: absent, port: 8443, path: /check}, caBundle: YWJj}}]
    - webhooks: [{name: check.example.com, clientConfig: {url: "https://check.invalid/"}}]
  - any:
    - webhooks: [{name: check.example.com, failurePolicy: Ignore, timeoutSeconds: 5}]
    - webhooks: [{name: check.example.com, matchPolicy: Exact, namespaceSelector: {matchLabels: {checked: "true"}}}]
  - any:
    - webhooks: [{name: check.example.com, rules: [{apiGroups: [absent.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]}]
    - webhooks: [{name: second.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NAME, name: absent}}}]
- clusterScoped: true
  base: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, webhooks: *webhooks}
  choices: *webhookChoices
- clusterScoped: true
  base:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    spec:
      matchConstraints: {resourceRules: [{apiGroups: [absent.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]}
      validations: [expression: "true"]
  choices:
  - any: [spec: {failurePolicy: Ignore}, spec: {matchConstraints: {matchPolicy: Exact}}]
- clusterScoped: true
  base: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: absent, validationActions: [Audit]}}
  choices:
  - any: [spec: {matchResources: {}}, spec: {matchResources: {namespaceSelector: {matchLabels: {checked: "true"}}}}]
- clusterScoped: true
  base:
    apiVersion: apiregistration.k8s.io/v1
    kind: APIService
    metadata: {name: v1.metrics.$NAME.example.com}
    spec: {group: metrics.$NAME.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: $NAME, name: absent}}
  choices:
  - any: [spec: {insecureSkipTLSVerify: true}, spec: {caBundle: YWJj}]
  - any: [spec: {service: {port: 8443}}, spec: {versionPriority: 15}]
- clusterScoped: true
  lasting: true
  base:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: gadgets.$NAME.example.com}
    spec: {group: $NAME.example.com, scope: Namespaced, names: {plural: gadgets, kind: Gadget}}
  choices:
  - any: [spec: {names: {shortNames: [gd]}}, spec: {names: {singular: gizmo, categories: [tools]}}, spec: {preserveUnknownFields: false}]
  - {rare: true, any: [spec: {scope: Cluster}]}
  - required: true
    any:
    - spec: {versions: [{name: v1, served: true, storage: true, schema: &open {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}
    - spec: {versions: [{name: v1, served: true, storage: false, schema: *open}, {name: v2, served: true, storage: true, schema: *open, subresources: {status: {}}}]}
    - spec: {versions: [{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: "", nullable: false, required: [], properties: {size: {type: integer, minimum: 0, default: 1}}}}}]}
    - spec: {versions: [{name: v1, served: true, storage: true, schema: *open}], conversion: {strategy: None}}
    - spec:
        versions: [{name: v1, served: true, storage: true, schema: *open}]
        conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NAME, name: absent}}}}
- weight: 3
  base: {apiVersion: $NAME.example.com/v1, kind: Widget, spec: {}}
  choices:
  - any: [spec: {mode: fast}, spec: {mode: null}, spec: {size: 3}]
  - any: [spec: {routes: [{name: a, weight: 1}, {name: b}]}, spec: {routes: [{name: b, weight: 2}]}]
  - any: [spec: {tags: [x, z], hosts: [one, two]}, spec: {tags: [w], hosts: [two]}]
  - any: [spec: {limits: {cpu: "1", memory: 1Gi}, free: {a: {b: 1}}}, spec: {limits: {cpu: "2"}, free: {a: {c: [1, 2]}}}]
  - {rare: true, any: [spec: {region: north}, spec: {region: south}]}
  definition:
    clusterScoped: true
    base:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.$NAME.example.com}
      spec:
        group: $NAME.example.com
        scope: Namespaced
        names: {plural: widgets, kind: Widget}
        versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  properties:
                    mode: {type: string, nullable: true}
                    size: {type: integer}
                    region: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: region is immutable}]}
                    tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                    hosts: {type: array, items: {type: string}}
                    limits: {type: object, additionalProperties: {type: string}}
                    free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    routes:
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items: {type: object, required: [name], properties: {name: {type: string}, weight: {type: integer}}}
    choices:
    - any:
      - spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: {properties: {mode: {default: legacy}}}}}}}]}
      - spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: {properties: {mode: {default: modern}, size: {default: 1}}}}}}}]}
      - spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: {properties: {routes: {items: {properties: {weight: {default: 10}}}}}}}}}}]}
      - spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: {properties: {retries: {type: integer, default: 3}}}}}}}]}
