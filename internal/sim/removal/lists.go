package removal

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/record"
)

// The API replaces some lists whole, and records one owner for all their items: whoever wrote last.
// So only the release's own memory tells its items from those that others added.

func digestOf(item any) string {
	sum := sha256.Sum256([]byte(finding.Text(object.Prune(item))))
	return hex.EncodeToString(sum[:4])
}

func digestsOf(o object.Object, path object.Path) []string {
	value, _ := o.At(path)
	items, _ := value.([]any)
	digests := make([]string, len(items))
	for i, item := range items {
		digests[i] = digestOf(item)
	}
	return digests
}

// OwnItems returns the items of the lists that a manager has applied, without those that it kept for others.
func OwnItems(live object.Object, manager string, kept []Field) record.Lists {
	var own record.Lists
	for _, path := range ownership.Applied(live, manager).Paths() {
		digests := digestsOf(live, path)
		if len(digests) == 0 {
			continue
		}
		if i := slices.IndexFunc(kept, func(f Field) bool { return slices.Equal(f.Path, path) }); i >= 0 {
			theirs, _ := kept[i].Value.([]any)
			digests = digests[:max(0, len(digests)-len(theirs))]
		}
		if own == nil {
			own = record.Lists{}
		}
		own[path.String()] = digests
	}
	return own
}

// Merged is a manifest that spares others' items.
type Merged struct {
	// Manifest has them after its own.
	Manifest object.Object
	// Kept holds them, list by list.
	Kept []Field
	// Clashes are the lists in which they cannot be told from the release's.
	Clashes []Field
}

func (p *Past) isShared(path object.Path) bool {
	_, isList := p.items[path.String()]
	return isList && slices.ContainsFunc(p.shared, func(shared object.Path) bool { return slices.Equal(shared, path) })
}

// Merge adds to a manifest the items that others added to the lists that it would replace.
func (p *Past) Merge(live object.Object, want Version) Merged {
	merged, all := Merged{Manifest: want.Written}, p.ownersOf(live)
	for path, value := range leaves(live.Content(), p.Shape) {
		have, _ := value.([]any)
		if len(have) == 0 || all.isSet(path) {
			continue
		}
		by := all.of(path)
		unrelated := slices.DeleteFunc(slices.Clone(by), owner.isBookkeeper).named(unrelatedManager)
		// A previous applier's list may be from a release that is not known, unless the history is there to tell.
		unexplained := len(p.Versions) > 1 && (len(all) == 0 || len(by.named(previousApplier)) > 0) || len(p.items[path.String()]) > 0 && len(by.named(previousApplier)) > 0
		if len(unrelated) == 0 && !unexplained && !p.isShared(path) {
			continue
		}
		theirs, onlyAdded := p.othersItems(live, want, path, have)
		written, sets := want.Written.At(path)
		switch {
		case len(theirs) == 0, !onlyAdded && len(unrelated) == 0 && !p.isShared(path):
		case !sets && (!hasItemOf(want.Written, path) || !onlyAdded && !p.isShared(path)):
			// The manifest leaves the list alone, or drops the item that it is in.
		case !onlyAdded:
			merged.Clashes = append(merged.Clashes, Field{Path: path, Reason: reasonFor(unrelated)})
		default:
			own, _ := written.([]any)
			merged.Manifest = merged.Manifest.WithAt(path, slices.Concat(own, theirs))
			merged.Kept = append(merged.Kept, Field{path, theirs, reasonFor(unrelated)})
		}
	}
	return merged
}

func reasonFor(unrelated []string) string {
	if len(unrelated) == 0 {
		return "has items that others added"
	}
	return "has items " + writtenBy(unrelated)
}

// hasItemOf reports whether a manifest has the innermost keyed item that a path leads through, if there is one.
func hasItemOf(o object.Object, path object.Path) bool {
	for end, segment := range slices.Backward(path) {
		if object.IsItem(segment) {
			return Has(o, path[:end+1])
		}
	}
	return true
}

// othersItems returns the items that no release shipped, and whether the list has all of some release's beside them.
// If it has not, one of them may be an item of the release's, changed.
func (p *Past) othersItems(live object.Object, want Version, path object.Path, have []any) (theirs []any, onlyAdded bool) {
	present := digestsOf(live, path)
	remembered, known := p.items[path.String()]
	lists := [][]string{remembered}
	for _, v := range p.Versions {
		lists = append(lists, digestsOf(v.Stored, path), digestsOf(v.Written, path))
	}
	onlyAdded = known && len(remembered) == 0 || slices.ContainsFunc(lists, func(list []string) bool {
		return len(list) > 0 && !slices.ContainsFunc(list, func(digest string) bool { return !slices.Contains(present, digest) })
	})
	if known {
		// What the release did not apply last is someone's, even if an old release had it too.
		lists = [][]string{remembered, digestsOf(want.Stored, path), digestsOf(want.Written, path)}
	}
	own := slices.Concat(lists...)
	for i, item := range have {
		if !slices.Contains(own, present[i]) && !isOwnVersion(want.Written, path, item) {
			theirs = append(theirs, item)
		}
	}
	return theirs, onlyAdded
}

// isOwnVersion reports a version of a CRD that the manifest defines too. It goes by its name, so the manifest sets it like any field.
func isOwnVersion(written object.Object, path object.Path, item any) bool {
	version, _ := item.(map[string]any)
	return written.ID().IsCRD() && slices.Equal(path, object.Path{"spec", "versions"}) && written.Has(path.Child("name="+object.Object(version).Text("name")))
}
