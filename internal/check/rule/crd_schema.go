package rule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

const keepsUnknown = "x-kubernetes-preserve-unknown-fields"

// narrowing is one way in which a CRD takes less than it did.
type narrowing struct {
	version string
	// field leads to the field in a resource, with "*" for any item or key. It is empty for the whole.
	field object.Path
	// keyword is the place in the new CRD, and was what the old one had there.
	keyword object.Path
	was     any
	// what words the change, with %s for the fields.
	what   string
	effect effect
	// mild marks what mostly refuses nonsense, or comes from a Kubernetes type that the schema copies.
	mild bool
}

type effect int

const (
	refuses effect = iota
	prunes
	unserves
)

// servedVersion is a version of a CRD, with its schema and where that is written.
type servedVersion struct {
	schema object.Object
	at     object.Path
}

// withVersions spells out what a v1beta1 CRD leaves to defaults.
func withVersions(crd object.Object) object.Object {
	if crd.GVK().Version != "v1beta1" {
		return crd
	}
	if crd.Get("spec", "preserveUnknownFields") == nil {
		crd = crd.With(true, "spec", "preserveUnknownFields")
	}
	if len(crd.List("spec", "versions")) == 0 {
		crd = crd.With([]any{map[string]any{"name": crd.Text("spec", "version"), "served": true, "storage": true}}, "spec", "versions")
	}
	return crd
}

func versionsServedBy(crd object.Object) map[string]servedVersion {
	served := map[string]servedVersion{}
	for _, version := range crd.Items("spec", "versions") {
		name := version.Text("name")
		v := servedVersion{version.Map("schema", "openAPIV3Schema"), object.Path{"spec", "versions", "name=" + name, "schema", "openAPIV3Schema"}}
		if v.schema == nil {
			v = servedVersion{crd.Map("spec", "validation", "openAPIV3Schema"), object.Path{"spec", "validation", "openAPIV3Schema"}}
		}
		if version["served"] == true {
			served[name] = v
		}
	}
	return served
}

// narrowings compares every version that the old CRD serves.
func narrowings(old, next object.Object) []narrowing {
	var found []narrowing
	before, after := versionsServedBy(old), versionsServedBy(next)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		now, served := after[name]
		if !served {
			n := narrowing{version: name, keyword: object.Path{"spec", "versions", "name=" + name}, what: "no longer serves " + name, effect: unserves}
			if next.Has(n.keyword) {
				n.keyword, n.was = n.keyword.Child("served"), true
			}
			found = append(found, n)
			continue
		}
		root := schemaPair{old: before[name].schema, next: now.schema, found: &found, version: name, at: now.at, prunes: next.Get("spec", "preserveUnknownFields") != true}
		if old.Get("spec", "preserveUnknownFields") == true {
			root.old = root.old.With(true, keepsUnknown)
		}
		if root.next != nil {
			root.compare()
		}
	}
	return found
}

// schemaPair is the old and the new schema of one field.
type schemaPair struct {
	old, next object.Object
	version   string
	field, at object.Path
	// prunes is unset if the whole CRD keeps unknown fields; copied is set inside a Kubernetes type.
	prunes, copied bool
	found          *[]narrowing
}

func (p schemaPair) child(name string, old, next object.Object, keywords ...string) schemaPair {
	p.old, p.next, p.field, p.at = old, next, p.field.Child(name), p.at.Child(keywords...)
	return p
}

func (p schemaPair) add(n narrowing) {
	n.version, n.mild = p.version, n.mild || p.copied
	*p.found = append(*p.found, n)
}

// changed notes a keyword that now refuses values.
func (p schemaPair) changed(keyword, what string, mild bool) {
	p.add(narrowing{field: p.field, keyword: p.at.Child(keyword), was: p.old[keyword], what: what, mild: mild})
}

func (p schemaPair) compare() {
	if object.Same(p.old, p.next) {
		return
	}
	p.copied = p.copied || isKubernetesType(p.old) && isKubernetesType(p.next)
	if was, is := typeOf(p.old), typeOf(p.next); !takesAllOf(is, was) {
		if was != "" {
			p.changed("type", "changes the type of %s from "+literal(was+" to "+is), false)
			return
		}
		if len(p.field) > 0 {
			p.changed("type", "gives %s a type", true)
		}
	}
	p.compareEnum()
	p.compareLimits()
	p.compareRequired()
	p.compareFields()
	if old, next := p.old.Map("items"), p.next.Map("items"); old != nil && next != nil {
		p.child("*", old, next, "items").compare()
	}
}

// isKubernetesType knows a pod's parts by fields that an operator's own types hardly have together.
func isKubernetesType(schema object.Object) bool {
	properties := schema.Map("properties")
	return slices.ContainsFunc([][]string{
		{"containers", "hostIPC", "restartPolicy"},
		{"stdinOnce", "terminationMessagePath"},
		{"awsElasticBlockStore", "emptyDir"},
		{"accessModes", "dataSource", "volumeMode"},
		{"nodeAffinity", "podAffinity", "podAntiAffinity"},
		{"hostnames", "ip"},
	}, func(names []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return properties[name] == nil })
	})
}

const intOrString = "integer or string"

func typeOf(schema object.Object) string {
	if schema["x-kubernetes-int-or-string"] == true {
		return intOrString
	}
	return schema.Text("type")
}

func takesAllOf(next, old string) bool {
	return next == old || next == "" || next == "number" && old == "integer" || next == intOrString && (old == "integer" || old == "string")
}

// literal keeps a schema's own text from being read as a verb of fmt.
func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func (p schemaPair) compareEnum() {
	old, next := p.old.List("enum"), p.next.List("enum")
	switch lost := object.MissingFrom(next, old); {
	case len(next) == 0:
	case len(old) == 0:
		p.changed("enum", "limits %s to a list of values", true)
	case len(lost) > 0:
		p.changed("enum", "no longer allows "+literal(strings.TrimSuffix(finding.Text(lost)[1:], "]"))+" in %s", false)
	}
}

func number(v any) (float64, bool) {
	if i, ok := v.(int64); ok {
		return float64(i), true
	}
	f, ok := v.(float64)
	return f, ok
}

func (p schemaPair) compareLimits() {
	const tighter = "tightens the bounds of %s"
	for _, keyword := range [...]string{"minimum", "minLength", "minItems", "minProperties", "maximum", "maxLength", "maxItems", "maxProperties"} {
		old, had := number(p.old[keyword])
		next, has := number(p.next[keyword])
		isMax := strings.HasPrefix(keyword, "max")
		// A count is never below zero.
		had = had || !isMax && keyword != "minimum"
		if has && (!had || isMax && next < old || !isMax && next > old) {
			p.changed(keyword, tighter, true)
		}
	}
	for _, bound := range [...][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if p.next[bound[0]] == true && p.old[bound[0]] != true && object.Equal(p.old[bound[1]], p.next[bound[1]]) {
			p.changed(bound[0], tighter, true)
		}
	}
	isNew := func(keyword string) bool {
		return p.next[keyword] != nil && !object.Equal(p.old[keyword], p.next[keyword])
	}
	if isNew("multipleOf") {
		p.changed("multipleOf", tighter, true)
	}
	if isNew("pattern") {
		p.changed("pattern", "puts a new pattern on %s", true)
	}
	if isNew("format") && !slices.Contains([]string{"int64", "double", "password"}, p.next.Text("format")) {
		p.changed("format", "puts a new format on %s", true)
	}
	if listType := "x-kubernetes-list-type"; p.next.Text(listType) != "atomic" && isNew(listType) {
		p.changed(listType, "forbids repeated items in %s", true)
	}
	for _, keyword := range [...]string{"allOf", "anyOf", "oneOf", "not"} {
		if isNew(keyword) && typeOf(p.next) != intOrString {
			p.changed(keyword, "puts a new "+keyword+" on %s", true)
		}
	}
	if len(object.MissingFrom(celRules(p.old), celRules(p.next))) > 0 {
		p.changed("x-kubernetes-validations", "puts a new CEL rule on %s", true)
	}
}

func celRules(schema object.Object) (rules []any) {
	for _, rule := range schema.Items("x-kubernetes-validations") {
		rules = append(rules, strings.Join(strings.Fields(rule.Text("rule")), " "))
	}
	return rules
}

// usersOwn is false for the fields that the server or the controller writes.
func (p schemaPair) usersOwn(name string) bool {
	return len(p.field) > 0 || !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, name)
}

func (p schemaPair) compareRequired() {
	for _, required := range object.MissingFrom(p.old.List("required"), p.next.List("required")) {
		name := fmt.Sprint(required)
		if !p.usersOwn(name) || p.next.Get("properties", name, "default") != nil {
			continue
		}
		// A resource without a spec did nothing, and a schema without fields never said what was needed.
		mild := len(p.field) == 0 && name == "spec" || len(p.old.Map("properties")) == 0
		p.add(narrowing{field: p.field.Child(name), keyword: p.at.Child("required"), was: p.old["required"], what: "now requires %s", mild: mild})
	}
}

func (p schemaPair) compareFields() {
	old, next := p.old.Map("properties"), p.next.Map("properties")
	oldOthers, nextOthers := p.old.Map("additionalProperties"), p.next.Map("additionalProperties")
	prunesOthers := p.prunes && p.next[keepsUnknown] != true && nextOthers == nil && p.next["additionalProperties"] != true
	for _, name := range slices.Sorted(maps.Keys(old)) {
		switch {
		case !p.usersOwn(name):
		case next[name] != nil:
			p.child(name, old.Map(name), next.Map(name), "properties", name).compare()
		case nextOthers != nil:
			p.child(name, old.Map(name), nextOthers, "additionalProperties").compare()
		case prunesOthers:
			p.add(narrowing{field: p.field.Child(name), keyword: p.at.Child("properties", name), was: old[name], what: "removes %s", effect: prunes})
		}
	}
	if oldOthers != nil && nextOthers != nil {
		p.child("*", oldOthers, nextOthers, "additionalProperties").compare()
	}
	if prunesOthers && (p.old[keepsUnknown] == true || oldOthers != nil) && cmp.Or(typeOf(p.next), "object") == "object" {
		// With a list of fields in its place, the schema most likely spells out what was meant all along.
		p.add(narrowing{field: p.field, keyword: p.at.Child(keepsUnknown), was: true, what: "no longer keeps undeclared fields in %s", effect: prunes, mild: len(next) > 0})
	}
}
