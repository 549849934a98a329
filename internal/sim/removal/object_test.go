package removal

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestADroppedObjectGoesOnlyOnProof(t *testing.T) {
	const apply, update, same = ownership.Apply, ownership.Update, "}, data: {a: '1', b: '1'}"
	kubectl := []ownership.Entry{entry(ownership.ClientSideApply, update, "a", "b")}
	for name, c := range map[string]struct {
		shipped, live string
		entries       []ownership.Entry
		orphan        Orphan
		reason        string
	}{
		"applied by kubectl":        {same, same, kubectl, Orphan{}, ""},
		"untracked and whole":       {same, same, nil, Orphan{}, ""},
		"untracked, with more":      {same, "}, data: {a: '1', b: '1', c: '1'}", nil, Orphan{}, "no known release shipped data.c"},
		"some of the values":        {same, "}, data: {a: '1', b: '2'}", kubectl, Orphan{}, "not the object"},
		"only the name":             {"}", "}", nil, Orphan{}, "only its name matches"},
		"only the name, but listed": {"}", "}", nil, Orphan{Listed: true}, ""},
		"equal, and made by hand":   {same, same, []ownership.Entry{entry("kubectl-create", update, "a", "b")}, Orphan{}, "not known to apply"},
		"filled by an operator":     {"}", same, []ownership.Entry{entry("db", update, "a", "b")}, Orphan{Listed: true}, "data.a was written by db"},
		"another Helm release's":    {same, "annotations: {meta.helm.sh/release-name: db, meta.helm.sh/release-namespace: shop}" + same, kubectl, Orphan{}, "shop/db"},
		"owned":                     {same, "ownerReferences: [{kind: Database, name: x, uid: u}]" + same, kubectl, Orphan{}, "Database x owns it"},
		"perhaps adopted":           {same, same, kubectl, Orphan{Adoptable: true}, "adopted"},
		"claims cannot be listed":   {same, same, kubectl, Orphan{Dependents: Dependents{Unread: "persistentvolumeclaims"}}, "cannot be listed"},
	} {
		t.Run(name, func(t *testing.T) {
			past := Past{Manager: mine, Versions: []Version{version(t, c.shipped)}}
			c.orphan.Live = ownership.WithEntries(version(t, c.live).Written, c.entries...)
			if got := past.WhyKeepObject(c.orphan); (got == "") != (c.reason == "") || !strings.Contains(got, c.reason) {
				t.Errorf("kept for %q, want %q", got, c.reason)
			}
		})
	}
}

func TestACustomResourceStaysUnlessItsKindIsKnownToHoldNoData(t *testing.T) {
	for text, stays := range map[string]bool{"db.example.com/v1, kind: Database": true, "monitoring.coreos.com/v1, kind: ServiceMonitor": false} {
		if why := WhyKeepAnywhere(testenv.Object(t, "{apiVersion: "+text+", metadata: {name: a}}"), false); (why != "") != stays {
			t.Errorf("%s: kept for %q", text, why)
		}
	}
}

func TestTheCollectorIsFollowedThroughWhatKubernetesMakes(t *testing.T) {
	owned := func(kind, name, owner string) object.Object {
		return testenv.Object(t, "{apiVersion: v1, kind: "+kind+", metadata: {name: "+name+", uid: "+name+", ownerReferences: [{controller: true, uid: "+owner+"}]}}")
	}
	d := Dependents{Of: map[string][]object.Object{
		"web": {owned("ReplicaSet", "set", "web")},
		"set": {owned("Pod", "pod", "set"), owned("Secret", "key", "set")},
		"pod": {owned("PersistentVolumeClaim", "scratch", "pod")},
	}}
	if taken := d.Taken(owned("Deployment", "web", "none")); len(taken) != 1 || taken[0].Name != "key" {
		t.Errorf("taken: %v", taken)
	}
}
