package verify

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func confirmed() *finding.Verification { return &finding.Verification{Confirmed: true} }

func unconfirmed(note string) *finding.Verification { return &finding.Verification{Note: note} }

// judge compares a finding with what its route, and a fresh install, did on the real server.
func judge(f *finding.Finding, t, fresh *trial) *finding.Verification {
	if f.Type == finding.UpgradeBlocked {
		return judgeRefusal(f, t)
	}
	if f.Type == installBlocked {
		return judgeInstall(f, t)
	}
	if err := t.fault(f.ID); err != nil {
		return notRun("the route", err)
	}
	upgraded := t.final(f.ID)
	if f.Type == finding.DataLoss {
		if len(t.states) > 1 && wasDeleted(t.states[len(t.states)-2][f.ID], upgraded) {
			return confirmed()
		}
		return unconfirmed("on the real server the upgrade did not delete it")
	}
	if err := fresh.fault(f.ID); err != nil {
		return notRun("a fresh install", err)
	}
	return judgeDifference(f, upgraded, fresh.final(f.ID))
}

func (t *trial) final(id object.ID) object.Object { return t.states[len(t.states)-1][id] }

func wasDeleted(before, after object.Object) bool {
	return before != nil && before.Text("metadata", "uid") != after.Text("metadata", "uid")
}

func notRun(what string, err error) *finding.Verification {
	return unconfirmed(what + " could not be run on the real server: " + quotable(err.Error()))
}

func judgeRefusal(f *finding.Finding, t *trial) *finding.Verification {
	i := slices.IndexFunc(t.refusals, func(r refusal) bool { return r.id == f.ID && r.at == f.At })
	switch {
	case i >= 0 && sameComplaint(f, t.refusals[i].message):
		return confirmed()
	case i >= 0:
		return unconfirmed("the real upgrade was refused for another reason: " + quotable(t.refusals[i].message))
	case t.fault(f.ID) != nil:
		return notRun("the route", t.fault(f.ID))
	}
	return unconfirmed("the real server accepted the upgrade")
}

func judgeInstall(f *finding.Finding, fresh *trial) *finding.Verification {
	switch err := fresh.fault(f.ID); {
	case err == nil:
		return unconfirmed("the real server accepted a fresh install")
	case fresh.faults[f.ID] != nil || strings.Contains(err.Error(), f.Name):
		return confirmed()
	default:
		return notRun("a fresh install", err)
	}
}

// sameComplaint allows for the prefixes that tools add, and for how versions of the server print values.
func sameComplaint(f *finding.Finding, message string) bool {
	if len(f.Path) > 0 {
		return !slices.ContainsFunc(f.Path, func(segment string) bool { return !strings.Contains(message, segment) })
	}
	if !isObject(f.ID) {
		// Helm and the replay word a template's failure differently.
		return true
	}
	for _, words := range [...]string{"cannot be imported", "already exists", "no matches for kind", "conflict", "patch"} {
		if strings.Contains(f.Error, words) {
			return strings.Contains(message, words)
		}
	}
	return strings.Contains(message, f.Error[strings.LastIndex(f.Error, ": ")+1:])
}

// isObject is false for the identity that stands for a whole Helm release.
func isObject(id object.ID) bool { return !id.Is("helm.sh", "Release") }

func judgeDifference(f *finding.Finding, upgraded, fresh object.Object) *finding.Verification {
	switch {
	case f.Type == finding.Orphan && upgraded != nil && fresh == nil, f.Type == finding.MissingObject && upgraded == nil && fresh != nil:
		return confirmed()
	case upgraded == nil && fresh == nil:
		return unconfirmed("on the real server neither cluster has the object")
	case upgraded == nil:
		return unconfirmed("on the real server the upgraded cluster lacks the object")
	case fresh == nil:
		return unconfirmed("on the real server a fresh install lacks the object")
	case len(f.Path) == 0:
		return unconfirmed("on the real server both clusters have the object")
	}
	value, _ := upgraded.At(f.Path)
	freshValue, _ := fresh.At(f.Path)
	shown := value
	if f.Type == finding.MissingField {
		shown = freshValue
	}
	switch {
	case object.Equal(object.Prune(value), object.Prune(freshValue)):
		return unconfirmed("on the real server both clusters have the same value")
	case shown == nil || !f.Redacted && !object.Covers(shown, object.Prune(f.Value)):
		return unconfirmed("on the real server the field differs too, but with another value")
	}
	return confirmed()
}

// quotable makes a real tool's message fit for a report. One about a Secret may quote its values.
func quotable(message string) string {
	const longest = 400
	if lower := strings.ToLower(message); strings.Contains(lower, `secret "`) || strings.Contains(lower, `secrets "`) ||
		strings.Contains(message, "Secret") {
		return "(the message is about a Secret, and is not shown)"
	}
	runes := []rune(strings.Join(strings.Fields(message), " "))
	if len(runes) > longest {
		runes = append(runes[:longest], '…')
	}
	return string(runes)
}
