# yaml-language-server: $schema=../../schemas/config.schema.json
schemaVersion: 1
sources: [.]
applier: kubectl
namespace: shop
failOn: low
waivers:
  - rule: orphan
    kind: ConfigMap
    name: banner
    reason: The upgrade notes for 2.0.0 say to delete it.
