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
        path: _test\.go$
      - linters: [forbidigo]
        path-except: ^internal/(core|check|sim)/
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
          # Values in, values out.
          files:
            - "**/internal/{core,check,sim}/**"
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
            - github.com/vestige-k8s/vestige/internal/check/
            - github.com/vestige-k8s/vestige/internal/core/
            - github.com/vestige-k8s/vestige/internal/sim/
            - github.com/vestige-k8s/vestige/internal/sys/parallel
            - github.com/vestige-k8s/vestige/internal/webhook/names

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
