version: "2"

run:
  timeout: 30m

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        pure:
          # Between source and report: values in, values out.
          files:
            - "**/internal/object/**"
            - "**/internal/manifest/**"
            - "**/internal/schema/**"
            - "**/internal/history/**"
            - "**/internal/applier/**"
            - "**/internal/server/**"
            - "**/internal/replay/**"
            - "**/internal/podsecurity/**"
            - "**/internal/rule/**"
            - "**/internal/finding/**"
            - "!**/internal/server/remote/**"
            - "!$test"
          deny:
            - {pkg: "os", desc: "pure packages touch no files or processes"}
            - {pkg: "io/fs", desc: "pure packages touch no files"}
            - {pkg: "net$", desc: "pure packages touch no network"}
            - {pkg: "net/http", desc: "pure packages touch no network"}
            - {pkg: "k8s.io/client-go/rest", desc: "pure packages talk to no cluster"}
            - {pkg: "k8s.io/client-go/dynamic", desc: "pure packages talk to no cluster"}
            - {pkg: "k8s.io/client-go/discovery", desc: "pure packages talk to no cluster"}
            - {pkg: "k8s.io/client-go/kubernetes$", desc: "pure packages talk to no cluster"}
            - {pkg: "k8s.io/client-go/tools", desc: "pure packages talk to no cluster"}
            - {pkg: "sigs.k8s.io/controller-runtime", desc: "pure packages talk to no cluster"}
            - {pkg: "github.com/vestige-k8s/vestige/internal/source", desc: "sources feed the pure packages, not the reverse"}
            - {pkg: "github.com/vestige-k8s/vestige/internal/atomicfile", desc: "pure packages touch no files"}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
