# The commands of the manual that must exit 1, since they have findings. Every other must exit 0.
kubectl get namespaces,pods -A -o yaml --show-managed-fields | vestige audit --from -
kubectl kustomize overlays/prod | vestige admit -f - --inspect-images
vestige admit -f examples/admit/chart
vestige admit -f examples/admit/fixed-uid.yaml
vestige admit -f examples/admit/fixed-uid.yaml -o json
vestige admit -f examples/admit/host-network.yaml
vestige admit -f examples/admit/run-level.yaml --image-user registry.example.com/shop/controller:3.0=0
vestige apply site.yaml --release-name storefront -n store --release-version 3.0.0
vestige audit
vestige audit --from examples/audit/cluster.yaml
vestige audit --from examples/preflight/cluster.yaml
vestige audit --from must-gather.tar.gz --history ./payloads
vestige audit --from must-gather/
vestige audit --from must-gather/ -o json > audit.json
vestige audit --history ./releases
vestige audit --history ./releases --to 3.0.0
vestige audit --kube-version 1.35
vestige fix manifests ./payloads --to 4.11 --delete-orphans --min-severity medium --write
vestige fix manifests ./releases
vestige fix manifests examples/storefront
vestige preflight RELEASE CHART
vestige preflight shop examples/preflight/chart -n shop --from examples/preflight/cluster.yaml
vestige preflight shop examples/preflight/chart -n shop --from examples/preflight/cluster.yaml --set replicas=2
vestige replay --config examples/storefront/vestige.yaml
vestige replay ./charts/app
vestige replay ./charts/app --also helm4,argocd,flux --prune --paths chain,direct,rollback
vestige replay ./charts/app --ci-values --verify
vestige replay ./charts/app -o json > vestige.json
vestige replay ./payloads --born 4.3 --to 4.11 -o json
vestige replay ./releases --applier kubectl --applier 2.0.0=ssa
vestige replay apps --changed-since origin/main
vestige replay apps/store.yaml
vestige replay examples/helm
vestige replay examples/helm --also helm4,argocd,flux --prune
vestige replay examples/helm --applier helm4 --set cache=true
vestige replay examples/helm --explore none
vestige replay examples/helm --explore toggles,ci
vestige replay examples/helm --verify
vestige replay examples/helm -o notes
vestige replay examples/manifests
vestige replay examples/manifests --applier kubectl --applier 2.0.0=ssa --born 1.0.0 -o json
vestige replay examples/olm
vestige replay examples/storefront
vestige replay examples/storefront --applier kubectl --applier 1.1.0=raw-ssa:my-operator
vestige replay examples/storefront --applier ssa --prune
vestige replay examples/storefront -o markdown
vestige replay examples/storefront -o sarif
vestige replay https://charts.example.com ./charts/app
vestige replay shop-operator/manifests --operands bindata
vestige report vestige.json -o html > vestige.html
vestige report vestige.json -o sarif > vestige.sarif
