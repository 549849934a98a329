package rule

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/kubectl"
	"github.com/vestige-k8s/vestige/internal/sim/applier/olm"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func cartCRD(versions ...string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: carts.shop.example},
  spec: {group: shop.example, names: {kind: Cart}, versions: [` + strings.Join(versions, ", ") + "]}}"
}

func cartVersion(name string, served bool, spec string) string {
	return fmt.Sprintf("{name: %s, served: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, %s}}}}}", name, served, spec)
}

func withField(schema string) string {
	return cartCRD(cartVersion("v1", true, "properties: {x: "+schema+"}"))
}

// crdHop leads from 1.0.0 to 1.1.0, on a cluster that holds the resources.
func crdHop(t *testing.T, old, next string, resources ...string) *Hop {
	t.Helper()
	side := func(name, crd string) Side {
		doc := testenv.Docs(t, crd)[0]
		return Side{
			Release: &history.Release{Name: name}, Shipped: map[object.ID][]history.Manifest{doc.Object.ID(): {{Doc: doc}}},
			Objects: testenv.Set(t, strings.Join(append(resources, crd), "\n---\n")),
		}
	}
	return &Hop{Before: side("1.0.0", old), After: side("1.1.0", next), Tool: &kubectl.Applier{}}
}

func wantHit(t *testing.T, h *Hop, severity finding.Severity, says string) {
	t.Helper()
	switch hits := RunHop(h, crdIncompatible()); {
	case severity == "" && len(hits) == 0:
	case len(hits) != 1 || hits[0].Severity != severity || !strings.Contains(hits[0].Message, says):
		t.Errorf("got %+v, want %q saying %q", hits, severity, says)
	}
}

func TestNarrowedFields(t *testing.T) {
	const claim = "accessModes: {type: array}, dataSource: {type: object}, volumeMode: {type: string}"
	for _, c := range []struct {
		old, next string
		severity  finding.Severity
		says      string
	}{
		{"{type: integer}", "{type: string}", finding.Medium, "changes the type of spec.x from integer to string (v1)"},
		{"{x-kubernetes-int-or-string: true}", "{type: string}", finding.Medium, "from integer or string to string"},
		{"{type: string, enum: [a, 5%]}", "{type: string, enum: [a]}", finding.Medium, `no longer allows "5%" in spec.x`},
		{"{type: array, items: {properties: {a: {}, b: {}}}}", "{type: array, items: {properties: {a: {}}}}", finding.Medium, "removes spec.x[*].b"},
		{"{additionalProperties: {type: string}}", "{additionalProperties: {type: boolean}}", finding.Medium, "spec.x[*]"},
		{"{properties: {a: {}}}", "{properties: {a: {}}, required: [a]}", finding.Medium, "now requires spec.x.a"},
		{"{type: object, x-kubernetes-preserve-unknown-fields: true}", "{type: object}", finding.Medium, "undeclared fields"},
		{"{type: object, x-kubernetes-preserve-unknown-fields: true}", "{type: object, properties: {a: {}}}", finding.Low, "undeclared fields"},
		{"{type: string}", "{type: string, pattern: a}", finding.Low, "pattern"},
		{"{type: string}", "{type: string, enum: [a]}", finding.Low, "list of values"},
		{"{type: integer, maximum: 9}", "{type: integer, maximum: 5, minimum: 0}", finding.Low, "bounds"},
		{"{type: string}", "{type: string, x-kubernetes-validations: [rule: self != '']}", finding.Low, "CEL"},
		{"{properties: {claims: {}, " + claim + "}}", "{properties: {" + claim + "}}", finding.Low, "removes spec.x.claims"},
		{"{type: integer, format: int32}", "{type: number, format: int64, description: more}", "", ""},
		{"{type: string}", "{x-kubernetes-int-or-string: true, anyOf: [type: integer, type: string]}", "", ""},
		{"{type: string, enum: [a], maxLength: 1}", "{type: string, minLength: 0}", "", ""},
		{"{properties: {a: {}}}", "{properties: {a: {default: 1}}, required: [a]}", "", ""},
		{"{properties: {a: {}}}", "{properties: {a: {}, b: {required: [c]}}}", "", ""},
		{"{properties: {a: {}}}", "{x-kubernetes-preserve-unknown-fields: true}", "", ""},
		{"{properties: {a: {type: string}}}", "{additionalProperties: {type: string}}", "", ""},
	} {
		t.Run(c.old+" to "+c.next, func(t *testing.T) { wantHit(t, crdHop(t, withField(c.old), withField(c.next)), c.severity, c.says) })
	}
}

func TestNarrowedVersions(t *testing.T) {
	const both, one = "properties: {a: {}, b: {}}", "properties: {a: {}}"
	v1 := cartVersion("v1", true, both)
	wantHit(t, crdHop(t, cartCRD(cartVersion("v0", true, both), v1), cartCRD(v1)), finding.Medium, "no longer serves v0")
	wantHit(t, crdHop(t, cartCRD(cartVersion("v0", false, both), v1), cartCRD(v1)), "", "")
	wantHit(t, crdHop(t, cartCRD(cartVersion("v0", true, both), v1), cartCRD(cartVersion("v0", true, one), cartVersion("v1", true, one))), finding.Medium, "removes spec.b (v0, v1)")
	status := strings.NewReplacer("{spec: {type", "{status: {type")
	wantHit(t, crdHop(t, status.Replace(cartCRD(v1)), status.Replace(cartCRD(cartVersion("v1", true, one)))), "", "")

	beta := func(schema string) string {
		return `{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: carts.shop.example},
  spec: {version: v1, validation: {openAPIV3Schema: {properties: ` + schema + "}}}}"
	}
	wantHit(t, crdHop(t, beta("{a: {type: string}}"), beta("{a: {type: array}}")), finding.Medium, "type of a")
	// Such a CRD prunes nothing.
	wantHit(t, crdHop(t, beta("{a: {}, b: {}}"), beta("{a: {}}")), "", "")
}

func TestWhatRaisesAndLowersANarrowing(t *testing.T) {
	cart := func(metadata, spec string) string {
		return "{apiVersion: shop.example/v1, kind: Cart, metadata: {name: mine, " + metadata + "}, spec: " + spec + "}"
	}
	text, pattern, gone := withField("{type: string}"), withField("{type: string, pattern: '^a'}"), cartCRD(cartVersion("v1", true, "properties: {z: {}}"))
	wantHit(t, crdHop(t, text, pattern, cart("", "{x: b}")), finding.High, "it hits Cart mine")
	wantHit(t, crdHop(t, text, pattern, cart("", "{x: a}")), finding.Low, "pattern")
	wantHit(t, crdHop(t, text, gone, cart("", "{x: b}")), finding.High, "it hits Cart mine")
	wantHit(t, crdHop(t, withField("{type: string, default: b}"), gone, cart("", "{x: b}")), finding.Medium, "removes")
	keyed := func(value string) string { return withField("{type: object, additionalProperties: " + value + "}") }
	wantHit(t, crdHop(t, keyed("{type: string}"), keyed("{type: string, maxLength: 1}"), cart("", "{x: {a.example/b: long}}")), finding.High, "it hits")

	served := func(v0 bool) string { return cartCRD(cartVersion("v0", v0, ""), cartVersion("v1", true, "")) }
	wantHit(t, crdHop(t, served(true), served(false), cart("managedFields: [{operation: Apply, apiVersion: shop.example/v0}]", "{}")), finding.High, "it hits")
	wantHit(t, crdHop(t, served(true), served(false), cart("managedFields: [{operation: Apply, apiVersion: shop.example/v1}]", "{}")), finding.Medium, "v0")

	h := crdHop(t, text, pattern)
	h.Tool = olm.Applier{}
	wantHit(t, h, finding.Medium, "OLM")
	h = crdHop(t, text, gone)
	h.After.Release.Name = "2.0.0"
	wantHit(t, h, finding.Low, "removes")
	h = crdHop(t, text, gone, cart("", "{x: b}"))
	h.After.Release.Name = "2.0.0"
	wantHit(t, h, finding.High, "it hits")
}

func TestARemovedFieldHasAnEditThatRestoresIt(t *testing.T) {
	h := crdHop(t, withField("{properties: {a: {}, b: {type: string}}}"), withField("{properties: {a: {}}}"))
	hit := RunHop(h, crdIncompatible())[0]
	old, next := h.Before.Objects[hit.Subject], h.After.Objects[hit.Subject]
	if edit := hit.Fix.Edit; edit == nil || !object.Equal(next.WithAt(edit.Path, edit.Value), old) {
		t.Errorf("got %+v", edit)
	}
}
