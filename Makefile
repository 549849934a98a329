SHELL := bash
.SHELLFLAGS := -e -o pipefail -c

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS := -s -w -X github.com/vestige-k8s/vestige/internal/cli.stampedVersion=$(VERSION)
# Only what is shipped is built so. The rest shares a build cache with plain go run.
STATIC := CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)'
TEST_TOOLS := kube-apiserver kube-controller-manager etcd kubectl helm helm3 actionlint
IMAGE ?= vestige:dev
CONCURRENT := $(addprefix ./internal/,sys/... sim/replay sim/explore source/... core/snapshot cluster/... command/admit command/apply/... webhook/...)
BENCHED = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func Benchmark' ./cmd ./internal)))
FUZZTIME ?= 2m

.PHONY: build tools test lint race fuzz bench docs dist image

build:
	$(STATIC) -o bin/vestige ./cmd/vestige

tools:
	hack/tools.sh $(TEST_TOOLS)
	hack/chromium.sh

# The webhook's tests come first: they mostly wait, and would otherwise run alone at the end.
test: tools
	PATH="$(CURDIR)/.tools/bin:$$PATH" go test -timeout 45m $(TESTFLAGS) ./internal/webhook/e2e ./...

lint:
	hack/tools.sh golangci-lint
	go vet ./...
	.tools/bin/golangci-lint run ./...

race: tools
	go test -race -timeout 90m $(CONCURRENT)

fuzz:
	hack/fuzz.sh $(FUZZTIME) '$(FUZZ)'

# One package at a time: the figures are wall times.
bench: tools
	go test -p 1 -timeout 60m -run '^$$' -bench '^Benchmark$(or $(BENCH),.*)$$' -benchtime 1x $(BENCHED) | grep -Ev '^(\?|ok|PASS|goos|goarch|pkg|cpu)'

# Rewrites what is generated from the code; the tests fail while any of it is stale.
docs:
	go test ./internal/manual ./internal/core/schema -run 'IsCurrent|FollowClientGo' -update
	go test ./internal/cli -run ConfigSchema -update-schema
	go test ./internal/report -run Schema -update

dist:
	go run ./hack/dist -version '$(VERSION)' -ldflags '$(LDFLAGS)' $(if $(PLATFORMS),-platforms '$(PLATFORMS)') $(if $(DIST_URL),-url '$(DIST_URL)')

image:
	GOOS=linux $(STATIC) -o bin/vestige-linux ./cmd/vestige
	GOARCH= go run ./hack/image -binary bin/vestige-linux -tag '$(IMAGE)' $(if $(PUSH),-push,-output bin/vestige-image.tar)
