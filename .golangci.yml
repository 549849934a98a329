version: "2"

run:
  timeout: 30m

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path: _test\.go$|^internal/server/remote/
      - linters: [forbidigo]
        path-except: ^internal/(object|manifest|mask|schema|kubeapi|history|applier|server|ownership|removal|replay|parallel|podsecurity|rule|finding|audit|allocate|waiver|report)/
  settings:
    forbidigo:
      # What an import cannot show: these packages also hold pure functions.
      forbid:
        - {pattern: '^time\.(Now|Since|Until)$', msg: pure packages read no clock}
        - {pattern: '^filepath\.(Abs|EvalSymlinks|Glob|Walk|WalkDir)$', msg: pure packages touch no files}
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        pure:
          # Between source and report: values in, values out.
          files:
            - "**/internal/{object,manifest,mask,schema,kubeapi,history,applier,server,ownership,replay,parallel}/**"
            - "**/internal/{podsecurity,rule,finding,audit,allocate,waiver,report,removal,rollout/record,webhook/names}/**"
            - "**/internal/snapshot/*.go"
            - "!**/internal/server/remote/**"
            - "!$test"
          # Whole families are denied, and the longer prefix wins. Within one list no prefix may hold another.
          list-mode: lax
          deny:
            - {pkg: os, desc: pure packages touch no files or processes}
            - {pkg: syscall, desc: pure packages touch no files or processes}
            - {pkg: io/, desc: pure packages touch no files}
            - {pkg: net, desc: pure packages touch no network}
            - {pkg: k8s.io/client-go, desc: pure packages talk to no cluster}
            - {pkg: sigs.k8s.io/controller-runtime, desc: pure packages talk to no cluster}
            - {pkg: helm.sh, desc: pure packages talk to no cluster or repository}
            - {pkg: github.com/go-git, desc: pure packages read no repository}
            - {pkg: github.com/google/go-containerregistry, desc: pure packages talk to no registry}
            - {pkg: github.com/vestige-k8s/vestige/internal, desc: pure packages import only pure packages}
          allow:
            - net/netip
            - net/url
            - k8s.io/client-go/applyconfigurations
            - k8s.io/client-go/kubernetes/scheme
            - k8s.io/client-go/util/csaupgrade
            - helm.sh/helm/v4/pkg/release/v1
            - github.com/vestige-k8s/vestige/internal/applier
            - github.com/vestige-k8s/vestige/internal/finding
            - github.com/vestige-k8s/vestige/internal/history
            - github.com/vestige-k8s/vestige/internal/kubeapi
            - github.com/vestige-k8s/vestige/internal/manifest
            - github.com/vestige-k8s/vestige/internal/mask
            - github.com/vestige-k8s/vestige/internal/object
            - github.com/vestige-k8s/vestige/internal/ownership
            - github.com/vestige-k8s/vestige/internal/parallel
            - github.com/vestige-k8s/vestige/internal/podsecurity
            - github.com/vestige-k8s/vestige/internal/removal
            - github.com/vestige-k8s/vestige/internal/replay
            - github.com/vestige-k8s/vestige/internal/report
            - github.com/vestige-k8s/vestige/internal/rollout/record
            - github.com/vestige-k8s/vestige/internal/rule
            - github.com/vestige-k8s/vestige/internal/schema
            - github.com/vestige-k8s/vestige/internal/server$
            - github.com/vestige-k8s/vestige/internal/server/builtin
            - github.com/vestige-k8s/vestige/internal/server/convert
            - github.com/vestige-k8s/vestige/internal/server/validation
            - github.com/vestige-k8s/vestige/internal/snapshot$
            - github.com/vestige-k8s/vestige/internal/webhook/names

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
