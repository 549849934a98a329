package rule

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// DataStranded is the ID of the rule about data that its workload leaves behind. A hit involves what holds the data.
const DataStranded = "data-stranded"

func dataStranded() Rule {
	renamed, updated := exampleDatabase(), exampleDatabase()
	renamed.name, updated.image = "db-primary", "postgres:16.2"
	return Rule{
		ID: DataStranded, Title: "A workload starts on empty storage while its data stays behind", Severity: finding.High, Scope: EveryHop,
		Why: "A pod finds its data by the claim's name and the folder in it, and a StatefulSet's claims are named after the StatefulSet. " +
			"When one of these changes, the upgrade succeeds and the program starts empty.",
		Fix: "Keep the old name or folder. If the change must stay, have users stop the workload and copy the data, " +
			"or bind the old volume to the new claim, before they upgrade. Do not delete the old claim until then.",
		Fresh: exampleDatabase().String(), Passing: updated.String(), Failing: renamed.String(),
		Concerns: movesStorage, CheckHop: checkDataStranded,
	}
}

var copiesFiles = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(mv|cp|rsync) |"(mv|cp|rsync)"`) })

// movesStorage reports whether some claim is not mounted as it was.
func movesStorage(h *Hop) bool {
	mounted := func(s Side) (all []mount) {
		s.Objects = object.Set{}
		for id := range s.Shipped {
			if keepsPods(id) {
				s.Objects[id] = s.manifest(id).Object
			}
		}
		return s.claimMounts(s.templates(keepsPods)...)
	}
	after := mounted(h.After)
	return slices.ContainsFunc(mounted(h.Before), func(old mount) bool {
		return !slices.ContainsFunc(after, func(m mount) bool {
			return m.pod.Owner == old.pod.Owner && m.claim == old.claim && m.at == old.at && m.sub == old.sub && dataFolder(m.container) == dataFolder(old.container)
		})
	})
}

func checkDataStranded(h *Hop) (hits []Hit) {
	after := h.After.claimMounts(h.After.templates(keepsPods)...)
	for _, old := range h.Before.claimMounts(h.Before.templates(keepsPods)...) {
		if old.readOnly || h.deletesClaim(old) {
			continue
		}
		same := slices.DeleteFunc(slices.Clone(after), func(m mount) bool { return m.claim != old.claim })
		own := slices.DeleteFunc(slices.Clone(same), func(m mount) bool { return m.pod.Owner != old.pod.Owner })
		var hit Hit
		var found bool
		switch {
		case len(own) > 0 && old.perPod && h.redraws(old.pod.Owner, namePath()...):
			hit, found = Hit{
				Subject: old.pod.Owner, Path: namePath(), Certain: true, Fix: finding.Fix{Summary: "Give the StatefulSet a fixed name."},
				Message: "each upgrade gives it a new name, and so new, empty claims, while the data stays in the old ones",
			}, true
		case len(own) > 0:
			hit, found = h.movedFolder(old, own)
		case len(same) > 0 && !h.After.has(old.pod.Owner):
			hit, found = h.movedFolder(old, same)
		default:
			hit, found = h.leftClaim(old, len(same) > 0)
		}
		if found && !h.migrates(old) {
			hit.Detail, hit.Involves = old.claim.String()+" "+hit.Detail, []object.ID{old.claim, old.pod.Owner}
			hits = append(hits, hit)
		}
	}
	return hits
}

// deletesClaim reports whether the data goes altogether, which is data-loss.
func (h *Hop) deletesClaim(old mount) bool {
	if old.perPod {
		return h.After.Objects[old.pod.Owner] == nil && h.Before.Objects[old.pod.Owner].HoldsData()
	}
	return h.After.Objects[old.claim] == nil && len(h.Before.Shipped[old.claim]) > 0
}

// migrates reports whether the release brings a new init container or Job that copies files and can see the old data.
func (h *Hop) migrates(old mount) bool {
	for id := range h.After.Shipped {
		if !workload.IsKind(id) || id.Kind == "CronJob" {
			continue
		}
		// A hook may be gone once it has run.
		shipped := Side{Objects: object.Set{id: h.After.manifest(id).Object}}
		t, _ := shipped.template(id)
		for _, m := range shipped.mounts(t) {
			_, sees := below(old.sub, m.sub)
			if sees && m.claim == old.claim && (m.container.init || !keepsPods(id)) && m.container.says(copiesFiles()) && !h.ranBefore(id, m.container) {
				return true
			}
		}
	}
	return false
}

// ranBefore reports whether the release before had the container, with the same command line.
func (h *Hop) ranBefore(id object.ID, c container) bool {
	before := h.Before.manifest(id).Object
	earlier, _ := before.At(c.path)
	same, ok := earlier.(map[string]any)
	return ok && object.Equal(same["command"], c.Object["command"]) && object.Equal(same["args"], c.Object["args"])
}

// dataFolder returns the folder that a variable names for a database's files, or "".
func dataFolder(c container) string {
	for _, env := range c.Items("env") {
		if env["name"] == "PGDATA" && path.IsAbs(env.Text("value")) {
			return path.Clean(env.Text("value"))
		}
	}
	// The official image's own default, until it became a folder for each major version.
	if version, _ := tagVersion(c.image().tag); c.image().repository == "postgres" && len(version.Numbers) > 0 && version.Number(0) < 18 && c.Object["envFrom"] == nil {
		return "/var/lib/postgresql/data"
	}
	return ""
}

// movedFolder judges a claim that is still mounted.
func (h *Hop) movedFolder(old mount, now []mount) (Hit, bool) {
	if slices.ContainsFunc(now, func(m mount) bool { return m.container.name == old.container.name }) {
		now = slices.DeleteFunc(now, func(m mount) bool { return m.container.name != old.container.name })
	}
	hit := Hit{Subject: now[0].pod.Owner, Certain: true}
	if was, ok := old.inVolume(dataFolder(old.container)); ok && dataFolder(old.container) != "" && dataFolder(now[0].container) != "" {
		folder := dataFolder(now[0].container)
		m, held := holder(now, old.container.name, folder)
		is, _ := m.inVolume(folder)
		if !held {
			hit.Path, hit.Detail = now[0].path(), was+" outside"
			hit.Message = fmt.Sprintf("the database's folder %s is no longer on the claim %s, where its data stays", folder, old.claim.Name)
			return hit, true
		}
		if m.sub == old.sub {
			hit.Path, hit.Detail = m.container.path.Child("env", "name=PGDATA"), was+" "+is
			hit.Message = fmt.Sprintf("the database starts on the folder %s of the claim %s, and its data stays in %s", is, old.claim.Name, was)
			return hit, was != is
		}
		if was == is {
			return hit, false
		}
	}
	if m := now[0]; len(now) == 1 && h.shifted(old, m) {
		hit.Path, hit.Detail, hit.Certain = m.path().Child("mountPath"), old.at+" at "+m.at, false
		hit.Message = fmt.Sprintf("the claim %s moves from %s to %s, so unless the program's folder moves too, its files are not where it looks", old.claim.Name, old.at, m.at)
		hit.Fix.Edit = setField(hit.Path, old.written.Text("mountPath"))
		return hit, true
	}
	if slices.ContainsFunc(now, func(m mount) bool { return m.sub == old.sub || agree(m, old) || agree(old, m) }) {
		return hit, false
	}
	m, covered := holder(now, old.container.name, old.at)
	if !covered {
		// Of several folders of one claim, one may simply have gone out of use.
		if old.sub != "/" {
			return hit, false
		}
		m = now[0]
	}
	hit.Subject, hit.Path, hit.Detail = m.pod.Owner, m.path().Child("subPath"), old.sub+" "+m.sub
	hit.Message = fmt.Sprintf("it now mounts %s of the claim %s, and its data stays in %s", folderName(m.sub), old.claim.Name, folderName(old.sub))
	if m.at == old.at {
		hit.Fix.Edit = restoreField(hit.Path, old.written["subPath"])
	}
	return hit, true
}

// shifted reports whether the same folder of a claim is mounted further up or down, and no setting tells the program so.
func (h *Hop) shifted(old, m mount) bool {
	_, up := below(old.at, m.at)
	_, down := below(m.at, old.at)
	if up == down || m.sub != old.sub || m.container.image().program() != old.container.image().program() {
		return false
	}
	mentions := func(s Side, m mount, folder string) int {
		text := finding.Text(m.container.Without("volumeMounts"))
		for _, setting := range s.settings(m.pod) {
			text += valueOf(s.Objects[setting.source], setting.key) + "\n"
		}
		return strings.Count(text, folder)
	}
	// A program that moves with the mount is told the longer path in only one of the two releases.
	longer := max(old.at, m.at)
	return mentions(h.Before, old, longer) == mentions(h.After, m, longer)
}

// agree reports whether the inner mount shows what the outer one has at that place.
func agree(outer, inner mount) bool {
	folder, ok := outer.inVolume(inner.at)
	return ok && folder == inner.sub
}

func folderName(sub string) string {
	if sub == "/" {
		return "the root"
	}
	return "the subPath " + sub[1:]
}

// leftClaim judges a claim that its workload no longer mounts. It needs a successor: a part that is dropped whole leaves its claim by design.
func (h *Hop) leftClaim(old mount, othersMount bool) (Hit, bool) {
	t, sure, ok := h.successor(old)
	if !ok {
		return Hit{}, false
	}
	mounts := h.After.mounts(t)
	next, replaced := holder(mounts, old.container.name, old.at)
	if i := slices.IndexFunc(mounts, h.newClaim); i >= 0 && !next.persistent() && !othersMount {
		next, replaced = mounts[i], true
	}
	stays := "the claim " + old.claim.Name
	if old.perPod {
		stays = fmt.Sprintf("the claims of %s (%s and so on)", old.pod.Owner, old.claim.Name)
	}
	hit := Hit{Subject: t.Owner, Path: t.Path.Child("spec", "volumes", "name="+next.volume), Certain: sure}
	switch {
	case next.persistent():
		hit.Message = fmt.Sprintf("it starts on the claim %s, and the data stays in %s", next.claim.Name, stays)
	case replaced:
		hit.Message = fmt.Sprintf("it has a volume that is no claim at %s, and the data stays in %s", old.at, stays)
	case !othersMount && h.stillProvides(old):
		hit.Path, hit.Message = t.Path.Child("spec", "containers", "name="+old.container.name), fmt.Sprintf("nothing is mounted at %s any more, and the data stays in %s", old.at, stays)
	default:
		return hit, false
	}
	if next.perPod && t.Owner == old.pod.Owner {
		hit.Path = object.Path{"spec", "volumeClaimTemplates"}
	} else if next.perPod {
		hit.Path, hit.Fix.Edit = namePath(), h.renameBack(t.Owner, old.pod.Owner)
	}
	return hit, true
}

// stillProvides reports whether the release still has the claim, or its template.
func (h *Hop) stillProvides(old mount) bool {
	if !old.perPod {
		return len(h.After.Shipped[old.claim]) > 0
	}
	templates := h.After.manifest(old.pod.Owner).Object.Items("spec", "volumeClaimTemplates")
	return slices.ContainsFunc(templates, func(claim object.Object) bool { return claim.Name() == old.volume })
}

// newClaim reports whether no workload had the mount's claim before the hop.
func (h *Hop) newClaim(m mount) bool {
	return m.persistent() && !slices.ContainsFunc(h.Before.claimMounts(h.Before.templates(keepsPods)...), func(old mount) bool { return old.claim == m.claim })
}

// successor returns the workload that takes the place of a mount's: itself, or the most similar one that is new or has a new claim.
// It is not sure of one that has only the folder in common.
func (h *Hop) successor(old mount) (best workload.Template, sure, ok bool) {
	if h.After.has(old.pod.Owner) {
		best, ok = h.After.template(old.pod.Owner)
		return best, true, ok
	}
	const sameFolder, sameProgram, sameName = 2, 3, 4
	most := sameFolder - 1
	for _, t := range h.After.templates(keepsPods) {
		mounts := h.After.mounts(t)
		claims := slices.DeleteFunc(slices.Clone(mounts), func(m mount) bool { return !h.newClaim(m) })
		if len(claims) == 0 && h.Before.has(t.Owner) {
			continue
		}
		score := 0
		if t.Owner.Name == old.pod.Owner.Name {
			score += sameName
		}
		if slices.ContainsFunc(containersOf(t), func(c container) bool { return !c.init && alike(c.image().program(), old.container.image().program()) }) {
			score += sameProgram
		}
		if slices.ContainsFunc(claims, func(m mount) bool { return m.at == old.at }) {
			score += sameFolder
		}
		if score > 0 && slices.ContainsFunc(mounts, func(m mount) bool { return m.container.name == old.container.name }) {
			score++
		}
		if score > most {
			best, most, ok = t, score, true
		}
	}
	return best, most > sameFolder+1, ok
}

// alike reports whether two names of programs differ at most by a short ending, as postgres and postgresql do.
func alike(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return strings.HasPrefix(b, a) && len(b)-len(a) <= 2
}
