package olm

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// cluster holds one object.
type cluster struct {
	stored object.Object
	memory applier.Memory
}

func (c *cluster) Do(r apiserver.Request) (object.Object, error) {
	result, err := new(apiserver.Server).Do(c.stored, nil, r)
	if err == nil {
		c.stored = result.Stored
	}
	return result.Reply, err
}

// apply ships the object in a release; "" drops it.
func (c *cluster) apply(t *testing.T, text string, role history.Role) (err error) {
	step := applier.Step{ID: c.stored.ID(), Memory: c.memory}
	if text != "" {
		doc := testenv.Docs(t, text)[0]
		step.ID, step.Manifests = doc.Object.ID(), []history.Manifest{{Doc: doc, Role: role}}
	}
	c.memory, err = Applier{}.Apply(c, step)
	return err
}

func upgrade(t *testing.T, role history.Role, from, to string) (object.Object, error) {
	var c cluster
	if err := c.apply(t, from, role); err != nil {
		t.Fatal(err)
	}
	err := c.apply(t, to, role)
	return c.stored, err
}

const (
	account     = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: ns}}"
	clusterRole = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}"
	configMap   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: ns}}"
	deployment  = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: ns},
		spec: {selector: {matchLabels: {app: old}}, template: {metadata: {labels: {app: old}}, spec: {containers: [{name: a, image: a}]}}}}`
	crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com},
		spec: {group: example.com, scope: Namespaced, names: {kind: Thing, plural: things},
		versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
)

func TestWhatStaysWhenDropped(t *testing.T) {
	for name, test := range map[string]struct {
		manifest string
		role     history.Role
		// why is part of the explanation; "" if the object goes.
		why string
	}{
		"the operator's Deployment":    {deployment, history.Embedded, ""},
		"a role from permissions":      {clusterRole, history.Embedded, ""},
		"an account from permissions":  {account, history.Embedded, ""},
		"a namespaced file":            {configMap, history.Regular, ""},
		"a CRD":                        {crd, history.Regular, "never deletes a CRD"},
		"an account that is a file":    {account, history.Regular, "does not own"},
		"a Role that is a file":        {"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a, namespace: ns}}", history.Regular, "does not own"},
		"any other cluster-scoped one": {"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}, value: 1}", history.Regular, "only labels"},
	} {
		t.Run(name, func(t *testing.T) {
			stored, err := upgrade(t, test.role, test.manifest, "")
			if err != nil || (stored != nil) != (test.why != "") {
				t.Fatalf("left %v, %v", stored, err)
			}
			if stored == nil {
				return
			}
			e := Applier{}.Explain(applier.Case{Finding: &finding.Finding{Type: finding.Orphan, ID: stored.ID()}})
			if !strings.Contains(e.Why, test.why) || !strings.Contains(e.Why, "unverified") || e.ByDesign != stored.ID().IsCRD() {
				t.Errorf("explanation = %+v", e)
			}
		})
	}
}

func TestOnlyAnAccountKeepsOldFields(t *testing.T) {
	with := func(manifest, metadata string) string {
		return strings.Replace(manifest, "name: a,", "name: a, "+metadata+",", 1)
	}
	for manifest, want := range map[string]string{account: "1", configMap: "", deployment: ""} {
		stored, err := upgrade(t, history.Regular, with(manifest, "labels: {old: '1'}, annotations: {old: '1', both: '1'}"), with(manifest, "annotations: {both: '2'}"))
		if err != nil || stored.Annotation("old") != want || stored.Annotation("both") != "2" || stored.Label("old") != "" {
			t.Errorf("stored %v, %v", stored, err)
		}
	}
	stored, err := upgrade(t, history.Regular, strings.Replace(account, "kind:", "secrets: [{name: old}], kind:", 1), account)
	if err != nil || len(stored.List("secrets")) != 1 {
		t.Errorf("stored %v, %v", stored, err)
	}
}

func TestRefusedUpgrades(t *testing.T) {
	for name, test := range map[string]struct{ from, to, fix string }{
		"a changed selector":       {deployment, strings.ReplaceAll(deployment, "old", "new"), "new name in the ClusterServiceVersion"},
		"a stored version dropped": {crd, strings.Replace(crd, "v1alpha1", "v1", 1), "served: false"},
	} {
		t.Run(name, func(t *testing.T) {
			stored, err := upgrade(t, history.Embedded, test.from, test.to)
			refusal := apiserver.AsRefusal(err)
			if refusal == nil {
				t.Fatalf("error = %v", err)
			}
			e := Applier{}.Explain(applier.Case{Finding: &finding.Finding{Type: finding.UpgradeBlocked, ID: stored.ID()}, Refusal: refusal})
			if !strings.Contains(e.Fix.Summary, test.fix) {
				t.Errorf("fix = %s", e.Fix.Summary)
			}
		})
	}
}
