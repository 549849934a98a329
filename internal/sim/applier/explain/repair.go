package explain

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Repair returns the fix for a finding about a field, or for a hop refused as
// invalid. Each edit and command is first tried in memory with the tool itself; step
// gives what the tool remembers. The fix is empty for other refusals.
func Repair(tool applier.Applier, step applier.Step, c applier.Case) finding.Fix {
	repairable := c.Refusal == nil && len(c.Finding.Path) > 0 || c.Refusal != nil && c.Refusal.Reason == apiserver.Invalid
	if !repairable || len(c.Manifests) == 0 || c.Upgraded == nil || c.Fresh == nil {
		return finding.Fix{}
	}
	t := newTrial(tool, step, c)
	if t.repaired(c.Upgraded, history.Last(c.Manifests).Object) {
		if c.Refusal != nil {
			// The target itself would pass: only the hop in between is at fault.
			return finding.Fix{}
		}
		return finding.Fix{Summary: "Apply the manifest a second time: the next patch restores the field, as will the next upgrade."}
	}
	fix := finding.Fix{Command: t.command()}
	for _, edit := range t.edits() {
		if t.repairedBy(edit) {
			fix.Edit, fix.Summary = &edit, summary(edit)
			return fix
		}
	}
	switch {
	case object.IsSecretValue(c.Finding.ID, c.Finding.Path) && c.Fresh.Has(c.Finding.Path):
		fix.Summary = "Write the key under data, and not under stringData."
	case fix.Command != "" && c.Refusal != nil:
		fix.Summary = "No manifest change can repair this: patch the object on each cluster before the upgrade."
	case fix.Command != "":
		fix.Summary = "No manifest change can repair this: patch the object on each cluster."
	case t.repairedByReplacing():
		fix.Summary = "No manifest change can repair this: overwrite the object on each cluster with its manifest, using kubectl replace."
	case c.Finding.HoldsData():
		fix.Summary = "No manifest change can repair this: edit the object on each cluster. Do not delete it, as its data would go with it."
	default:
		fix.Summary = "No manifest change can repair this: delete the object on each cluster and apply it again, or ship it under a new name."
		fix.Command = finding.Kubectl("delete", c.Finding.ID)
	}
	return fix
}

func summary(edit finding.Edit) string {
	const longest = 60
	value := finding.Text(edit.Value)
	switch {
	case edit.Value == nil:
		return fmt.Sprintf("Set %s to null in the manifest, which removes it.", edit.Path)
	case len(value) > longest:
		return fmt.Sprintf("Write %s out in the manifest, with the value of a fresh install.", edit.Path)
	}
	return fmt.Sprintf("Set %s to %s in the manifest.", edit.Path, value)
}

// suspects are the fields whose repair may end the finding, likeliest first.
func (t *trial) suspects() []object.Path {
	if t.Refusal == nil {
		return []object.Path{t.Finding.Path}
	}
	// The server names one of the clashing fields, which may be the new one, so its siblings count too.
	var paths []object.Path
	for _, field := range t.Refusal.Fields {
		paths = append(paths, field)
		paths = append(paths, t.differingFields(field[:len(field)-1])...)
	}
	return paths
}

func (t *trial) differingFields(parent object.Path) []object.Path {
	left, _ := t.Upgraded.At(parent)
	right, _ := t.Fresh.At(parent)
	before, _ := left.(map[string]any)
	after, _ := right.(map[string]any)
	var paths []object.Path
	for _, d := range object.Diff(before, after, nil) {
		paths = append(paths, parent.Child(d.Path[0]))
	}
	return slices.CompactFunc(paths, slices.Equal)
}

// edits lists the manifest changes worth trying.
func (t *trial) edits() []finding.Edit {
	var edits []finding.Edit
	add := func(path object.Path, value any) {
		edits = append(edits, finding.Edit{Op: finding.SetField, Path: path, Value: value})
	}
	for _, path := range t.suspects() {
		want, wanted := t.Fresh.At(path)
		switch {
		case namesServiceAccount(path) && wanted:
			add(path[:len(path)-1].Child("serviceAccountName"), want)
		case namesServiceAccount(path):
			add(path[:len(path)-1].Child("serviceAccountName"), "default")
		case wanted && !object.IsSecretValue(t.Finding.ID, path):
			add(path, want)
		case !wanted:
			add(t.outermostLeftover(path), nil)
			add(path, nil)
			if stored, _ := t.Upgraded.At(path); zero(stored) != nil {
				add(path, zero(stored))
			}
		}
	}
	return edits
}

// outermostLeftover widens a path to the whole block that a fresh install lacks.
// Labels and annotations are never taken whole, as others write there too.
func (t *trial) outermostLeftover(path object.Path) object.Path {
	for len(path) > 2 && !t.Fresh.Has(path[:len(path)-1]) && path[len(path)-3] != "metadata" && !object.IsItem(path[len(path)-2]) {
		path = path[:len(path)-1]
	}
	return path
}

// zero returns the value that the server stores as no value, in most fields of v's type.
func zero(v any) any {
	switch v.(type) {
	case string:
		return ""
	case bool:
		return false
	case int64:
		return int64(0)
	case []any:
		return []any{}
	}
	return nil
}
