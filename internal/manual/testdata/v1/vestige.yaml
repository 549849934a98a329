schemaVersion: 1
sources: [releases]
since: 1.0.0
applier: [ssa]
namespace: shop
paths: [direct]
imageUser: ["registry.example/storefront:2.0.0=1001"]
offline: true
failOn: low
output: json
waivers:
  - {rule: orphan, group: "*", kind: ConfigMap, namespace: shop, name: ban*, reason: It is harmless., expires: 2999-01-31}
  - {id: 52f782e7c457, path: spec.template, reason: Every node has the image.}
