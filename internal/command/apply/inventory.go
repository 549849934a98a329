package apply

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/vestige-k8s/vestige/internal/command/apply/gate"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

// stamp digests a manifest, the live object and the release's hold on it. It leaves
// out a Secret's values, which could be guessed from it.
func (r *Runner) stamp(m *manifest, live object.Object) string {
	return digest(m.object.Redacted(), m.markers, live.Content().Redacted(), r.ownFields(live))
}

// runDigest identifies the run of a Job that its TTL will delete; it is "" for any other manifest.
func (m *manifest) runDigest() string {
	if m == nil || !gate.Expires(m.object) {
		return ""
	}
	return digest(m.object)
}

func digest(values ...any) string {
	sum := sha256.New()
	if json.NewEncoder(sum).Encode(values) != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil)[:12])
}

// inventoryNow lists the objects as the steps stand. An object is in it before it is
// created and until it is deleted, so that a killed apply loses track of none.
func (r *Runner) inventoryNow() []record.Item {
	var items []record.Item
	for _, s := range r.Plan.Steps {
		_, wasListed := r.inventory[s.ID]
		item := record.Item{ID: s.ID, APIVersion: s.live.APIVersion(), UID: s.live.Text("metadata", "uid"), Kept: s.Kept}
		item.Lists = r.inventory[s.ID].Lists
		if s.ran {
			item.Ran = s.want.runDigest()
		}
		switch applies := s.want != nil && !s.want.deletes; {
		case s.Action == Await:
			continue
		case s.listed, !applies && s.Action == Delete && !s.Done && wasListed:
			item.APIVersion = cmp.Or(item.APIVersion, r.inventory[s.ID].APIVersion)
			// Which lists have others' items must not be forgotten.
			item.Kept = slices.Concat(item.Kept, slices.DeleteFunc(slices.Clone(r.inventory[s.ID].Kept), func(k record.Kept) bool {
				return item.Lists[k.Path.String()] == nil
			}))
		case !applies, r.options.Cluster.Unmanaged(s.ID):
			continue
		case s.Action == Keep || s.want.createOnly:
			item.APIVersion = s.want.APIVersion
		case s.Done || s.Action == Unchanged && !s.deferred:
			item.APIVersion, item.Residue, item.Stamp = s.want.APIVersion, s.remaining, r.stamp(s.want, s.live)
			item.Lists = removal.OwnItems(s.live, r.manager, s.theirs)
		default:
			item.APIVersion, item.Residue, item.Pending = s.want.APIVersion, s.residue, s.pending
		}
		items = append(items, item)
	}
	slices.SortFunc(items, func(a, b record.Item) int { return a.Compare(b.ID) })
	return items
}
