package source_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
)

// news lists the types of the findings that would fail a gate on the working tree.
func (p *project) news() (types []string) {
	p.t.Helper()
	engine, err := replay.Open(p.t.Context(), from(p.path("app")).mustOpen(p.t), scenario.Options{})
	check(p.t, err)
	report, err := engine.Report(p.t.Context())
	check(p.t, err)
	for _, f := range report.Findings {
		if f.Suppressed == nil && f.Severity.AtLeast(finding.Medium) {
			types = append(types, string(f.Type))
		}
	}
	return types
}

func web(image, labels string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, %s}}
    spec: {containers: [{name: main, image: "web:%s"}]}
`, labels, image)
}

func TestAGateFailsOnlyForWhatTheWorkingTreeDid(t *testing.T) {
	image := func(tag string) files { return files{"app/web.yaml": web(tag, "")} }
	large := func(letter string, size int) files {
		return files{"app/cm.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: " + strings.Repeat(letter, size) + "}}"}
	}
	selecting := func(version, label string) files {
		service := "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], selector: {" + label + "}}}"
		return chartOf("app", version).and(files{"templates/web.yaml": web("1.0", label) + service}).under("app")
	}
	database := func(version string, login bool) files {
		text := `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}},
  spec: {containers: [{name: db, image: "db:1.0", volumeMounts: [{name: data, mountPath: /data}], envFrom: [{secretRef: {name: login, optional: true}}]}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`
		if login {
			text += "\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  PASSWORD: {{ randAlpha 9 }}\n"
		}
		return chartOf("app", version).and(files{"templates/db.yaml": text}).under("app")
	}
	cart := files{"templates/cart.yaml": "{apiVersion: shop.example/v1, kind: Cart, metadata: {name: a}, spec: {items: [{name: a}]}}"}
	crd := files{"crds/cart.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: carts.shop.example},
  spec: {group: shop.example, scope: Namespaced, names: {kind: Cart, plural: carts}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {items: {type: array,
  items: {type: object, properties: {name: {type: string}, count: {type: integer, default: 1}}}}}}}}}}]}}`}
	const byVersion = `chart: "app-{{ .Chart.Version }}"`
	for name, test := range map[string]struct {
		build func(*project)
		want  []string
	}{
		"a patch stamps the image on its own branch": {build: func(p *project) {
			p.commit(image("v1.0.0"), "v1.0.0").checkout("-b", "release-1.0").commit(image("v1.0.1"), "v1.0.1").checkout("main").commit(image("v1.0.0"))
		}},
		"main takes that back": {func(p *project) {
			p.commit(image("v1.0.0"), "v1.0.0").commit(image("v1.0.1"), "v1.0.1").commit(image("v1.0.0"))
		}, []string{"image-downgraded"}},
		"an object stays too large": {build: func(p *project) {
			p.commit(large("a", 1), "v1.0.0").commit(large("b", 300<<10), "v1.1.0").commit(large("c", 300<<10))
		}},
		"one grows too large": {func(p *project) {
			p.commit(large("a", 1), "v1.0.0").commit(large("b", 1), "v1.1.0").commit(large("c", 300<<10))
		}, []string{"upgrade-blocked"}},
		"a Service always selects by version": {build: func(p *project) {
			p.commit(selecting("1.0.0", byVersion), "v1.0.0").commit(selecting("1.1.0", byVersion), "v1.1.0").commit(selecting("1.2.0", byVersion))
		}},
		"a password starts to be drawn": {func(p *project) {
			p.commit(database("1.0.0", false), "v1.0.0").commit(database("1.1.0", true))
		}, []string{"secret-regenerated"}},
		"the last release started that": {build: func(p *project) {
			p.commit(database("1.0.0", false), "v1.0.0").commit(database("1.1.0", true), "v1.1.0").commit(database("1.2.0", true))
		}},
		"a CRD with defaults leaves crds/": {build: func(p *project) {
			p.commit(chartOf("app", "1.0.0").and(cart).and(crd).under("app"), "v1.0.0").commit(chartOf("app", "1.1.0").and(cart).under("app"))
		}},
		"its selector is edited twice": {func(p *project) {
			p.commit(selecting("1.0.0", "tier: a"), "v1.0.0").commit(selecting("1.1.0", "tier: b"), "v1.1.0").commit(selecting("1.2.0", "tier: c"))
		}, []string{"traffic-dropped"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := &project{repository: newRepository(t)}
			test.build(p)
			if got := p.news(); !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAChartThatNeedsValues(t *testing.T) {
	needs := files{"templates/host.yaml": `# {{ required "set host" .Values.host }}`, "ci/a-values.yaml": "other: a", "ci/b-values.yaml": "host: a"}
	open := func(old files) error {
		p := (&project{repository: newRepository(t)}).commit(chartOf("app", "1.0.0").and(old).under("app"), "v1.0.0")
		p.commit(chartOf("app", "1.1.0").and(needs).under("app"))
		h, err := source.Open(t.Context(), []string{p.path("app")}, source.Options{})
		check(t, err)
		_, err = scenario.New(t.Context(), h, scenario.Options{})
		return err
	}
	if _, refused := errors.AsType[*scenario.RefusedError](open(nil)); !refused {
		t.Error("a new need does not block the upgrade")
	}
	if err := open(needs); err == nil || !strings.HasSuffix(err.Error(), "b-values.yaml") {
		t.Errorf("an old need gives %v", err)
	}
}
