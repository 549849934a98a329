package removal

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// Field is a field that the manifest does not set, and that a fresh install has otherwise.
type Field struct {
	Path object.Path
	// Value is the live one; nil if the field is missing.
	Value any
	// Reason says why it must stay; "" if it goes.
	Reason string
}

// In reports whether o has the field with this value.
func (f Field) In(o object.Object) bool {
	if f.Value == nil {
		return !Has(o, f.Path)
	}
	// An item of a list is there while its key is, whatever has become of its other fields.
	if _, isItem := f.Value.(map[string]any); isItem && strings.Contains(f.Path.Last(), "=") {
		return Has(o, f.Path)
	}
	return holds(o, f.Path, f.Value)
}

// Verdict is what becomes of an object.
type Verdict struct {
	// Target is the live object with the manifest's values and with Resets made, fit for an update.
	Target object.Object
	// Resets are to become as on a fresh install: absent, or at their default. Kept stay.
	Resets, Kept []Field

	owners owners
	fresh  object.Object
}

// Reset returns o with one field as a fresh install has it.
func (v Verdict) Reset(o object.Object, path object.Path) object.Object {
	// Removing a default is not enough where the server carries the old value over.
	if fresh, ok := v.fresh.At(path); ok {
		return o.WithAt(path, fresh)
	}
	return remove(o, path, v.fresh)
}

// UnrelatedManagers names those who wrote a field independently of any release.
func (v Verdict) UnrelatedManagers(path object.Path) []string {
	return v.owners.of(path).named(unrelatedManager)
}

type judge struct {
	*Past
	Verdict
	live object.Object
	want Version
}

// Judge compares a live object with the target release's version of it.
func (p *Past) Judge(live object.Object, want Version) Verdict {
	j := judge{Past: p, live: live, want: want, Verdict: Verdict{Target: live, owners: p.ownersOf(live), fresh: want.Stored}}
	for _, path := range p.Obsolete {
		if value, ok := live.At(path); ok && !Has(want.Written, path) {
			j.reset(path, value)
		}
	}
	// The list of addresses follows the first one, which the server will not derive anew.
	if ip := want.Written.Get("spec", "clusterIP"); live.ID().Is("", "Service") && ip != nil && ip != "" && !object.Equal(ip, live.Get("spec", "clusterIP")) {
		j.Target = j.Target.WithAt(object.Path{"spec", "clusterIPs"}, want.Stored.Get("spec", "clusterIPs"))
	}
	content := withoutGenerated(j.Target, want.Stored)
	for _, d := range object.Diff(content, want.Stored.Content(), p.Shape) {
		j.difference(d)
	}
	j.emptyStructs(content)
	return j.Verdict
}

func (j *judge) difference(d object.Difference) {
	switch have, isList := d.Left.([]any); {
	case isList && j.owners.isSet(d.Path):
		want, _ := d.Right.([]any)
		j.set(d.Path, have, want)
	case Has(j.want.Written, d.Path):
		j.Target = j.Target.WithAt(d.Path, d.Right)
	case d.Left != nil:
		j.extra(d.Path, d.Left)
	case isCopiedLabel(d.Path) && len(j.UnrelatedManagers(object.Path{"spec", "selector"})) == 0:
		j.reset(d.Path, nil)
	}
}

// isCopiedLabel reports a key of a map that defaults to the pod template's labels. The
// server fills in other missing defaults on every write, but these only while the map is empty.
func isCopiedLabel(path object.Path) bool {
	return len(path) == 3 && (path.HasPrefix("spec", "selector") || path.HasPrefix("metadata", "labels"))
}

func (j *judge) set(path object.Path, have, want []any) {
	for _, value := range have {
		if at := path.Child(member(value)); !Has(j.want.Stored, at) {
			j.extra(at, value)
		}
	}
	for _, value := range want {
		if at := path.Child(member(value)); !Has(j.Target, at) {
			j.Target = Put(j.Target, at, value)
		}
	}
}

// emptyStructs covers what Diff counts as absent, and a server does not: `emptyDir: {}`.
func (j *judge) emptyStructs(content object.Object) {
	for path, value := range leaves(content, j.Shape) {
		if isEmpty(value) && Has(j.Target, path) && !Has(j.want.Stored, path) && j.whyKeep(path, value) == "" {
			j.reset(path, value)
		}
	}
	for path, value := range leaves(j.want.Written, j.Shape) {
		if isEmpty(value) && Has(j.want.Stored, path) && !Has(j.Target, path) {
			j.Target = j.Target.WithAt(path, value)
		}
	}
}

func (j *judge) extra(path object.Path, value any) {
	if reason := j.whyKeep(path, value); reason == "" {
		j.reset(path, value)
	} else if !j.isProvided(path) {
		j.Kept = append(j.Kept, Field{path, value, reason})
	}
}

// isProvided reports a field that the cluster gives to a fresh install too. It is no
// difference, and a recreated object gets its own.
func (j *judge) isProvided(path object.Path) bool {
	switch id, by := j.live.ID(), j.owners.of(path); {
	case id.IsNamespace() && strings.HasPrefix(path.Last(), "openshift.io/sa.scc."):
		return true
	case len(by) == 0:
		// Admission and the scheduler leave no name on what they add.
		return id.Is("", "Pod") && len(j.owners) > 0
	default:
		return !id.IsSecret() && !slices.ContainsFunc(by, func(o owner) bool { return !o.isControlPlane() })
	}
}

func (j *judge) reset(path object.Path, value any) {
	j.Resets = append(j.Resets, Field{Path: path, Value: value})
	j.Target = j.Reset(j.Target, path)
}

func (j *judge) whyKeep(path object.Path, value any) string {
	// An item of a list belongs to whoever owns its key.
	identity := path
	if item, ok := value.(map[string]any); ok && len(item) > 0 {
		key, _, _ := strings.Cut(path.Last(), "=")
		identity = path.Child(key)
	}
	by := j.owners.of(identity)
	switch {
	case len(by) == 0 && j.wasDefault(path, value), len(by) > 0 && by.are(self):
		return ""
	case !by.are(self, previousApplier):
		return writtenBy(by.named(unrelatedManager))
	case j.shippedWhole(path, value):
		return ""
	case len(by) > 0 && !slices.Contains(by.named(previousApplier), ownership.BeforeFirstApply):
		return writtenBy(by.named(previousApplier)) + ", and no known release shipped this value"
	}
	return "its writer is not recorded, and no known release shipped this value"
}

func writtenBy(managers []string) string { return "written by " + strings.Join(managers, " and ") }

// WhyKeepField judges one field of a live object.
func (p *Past) WhyKeepField(live object.Object, path object.Path) string {
	j := judge{Past: p, live: live, Verdict: Verdict{owners: p.ownersOf(live)}}
	value, _ := valueAt(live, path)
	switch {
	case p.Unread != "":
		return p.Unread
	case slices.ContainsFunc(p.Current, func(o object.Object) bool { return Has(o, path) }):
		return stillShipped
	case len(j.UnrelatedManagers(path)) > 0:
		return "it was " + writtenBy(j.UnrelatedManagers(path))
	case j.whyKeep(path, value) != "":
		return "nothing shows that a release on this cluster shipped this value"
	}
	return ""
}

// Takes names the others whose values would go with a field, such as those who added to a container that the release drops.
func (p *Past) Takes(v Verdict, path object.Path) []string {
	if isBookkeeping(path) || slices.ContainsFunc(p.Obsolete, func(o object.Path) bool { return slices.Equal(o, path) }) {
		return nil
	}
	return slices.DeleteFunc(v.owners.of(path), owner.isBookkeeper).named(unrelatedManager)
}

func (j *judge) wasDefault(path object.Path, value any) bool {
	return holds(j.Applied, path, value) || slices.ContainsFunc(j.Residue, func(p object.Path) bool { return slices.Equal(p, path) })
}

// shippedWhole goes field by field, as an applier that merges may have mixed several releases in one item.
func (j *judge) shippedWhole(path object.Path, value any) bool {
	shape := j.Shape
	for _, segment := range path {
		if shape == nil || len(shape.Keys) == 0 || !strings.Contains(segment, "=") {
			shape = shape.Field(segment)
		}
	}
	return walk(path, value, shape, func(leaf object.Path, value any) bool {
		return j.shipped(leaf, value) || len(leaf) > len(path) && (isEmpty(value) || j.isNodePort(leaf) || len(j.UnrelatedManagers(leaf)) > 0)
	})
}

// isNodePort reports the one field of a list's item that the server allocates.
func (j *judge) isNodePort(path object.Path) bool {
	return j.live.ID().Is("", "Service") && path.Last() == "nodePort"
}

// withoutGenerated leaves out what differs between any two installs.
func withoutGenerated(live, fresh object.Object) object.Object {
	live = apiserver.WithoutAllocated(live.Content(), fresh).WithoutJobUID()
	switch id := live.ID(); {
	case id.Is("", "PersistentVolumeClaim"):
		live = Put(live, object.Path{"metadata", "finalizers", member("kubernetes.io/pvc-protection")}, nil)
	case id.Is("", "PersistentVolume"):
		live = Put(live, object.Path{"metadata", "finalizers", member("kubernetes.io/pv-protection")}, nil)
	}
	return live
}
