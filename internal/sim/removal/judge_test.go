package removal

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

const mine = ManagerPrefix + "shop/web"

// entry owns keys of data.
func entry(manager, operation string, keys ...string) ownership.Entry {
	data := map[string]any{}
	for _, key := range keys {
		data["f:"+key] = map[string]any{}
	}
	return ownership.Entry{"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": map[string]any{"f:data": data}}
}

func version(t *testing.T, rest string) Version {
	o := testenv.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, "+rest+"}")
	return Version{o, o}
}

// Release 1 ships a and old, release 2 only a. The live object has theirs too.
func TestADroppedFieldGoesOnlyOnProof(t *testing.T) {
	const apply, update = ownership.Apply, ownership.Update
	for name, c := range map[string]struct {
		value     string
		noHistory bool
		entries   []ownership.Entry
		reason    string
	}{
		"the release's own needs no history":  {noHistory: true, entries: []ownership.Entry{entry(mine, apply, "a", "old")}},
		"kubectl's needs one":                 {noHistory: true, entries: []ownership.Entry{entry(ownership.ClientSideApply, update, "a", "old")}, reason: "no known release shipped"},
		"kubectl's, shipped":                  {entries: []ownership.Entry{entry(ownership.ClientSideApply, update, "a", "old")}},
		"untracked, shipped":                  {},
		"untracked, another value":            {value: "2", reason: "not recorded"},
		"a manager that applied the whole":    {entries: []ownership.Entry{entry("old-operator", apply, "a", "old"), entry(mine, apply, "a")}},
		"an applier that has only this left":  {entries: []ownership.Entry{entry("installer", apply, "old"), entry(mine, apply, "a")}},
		"a controller that applies only this": {entries: []ownership.Entry{entry("backup", apply, "old"), entry(mine, apply, "a")}, reason: "written by backup"},
		"a controller that sets only this":    {entries: []ownership.Entry{entry("backup", update, "old"), entry(mine, apply, "a")}, reason: "written by backup"},
		"someone who applies it as well":      {entries: []ownership.Entry{entry("other", apply, "old"), entry(mine, apply, "a", "old")}, reason: "written by other"},
		"someone with fields of their own":    {entries: []ownership.Entry{entry("other", apply, "old", "theirs"), entry(mine, apply, "a")}, reason: "written by other"},
		"put back by hand":                    {entries: []ownership.Entry{entry("kubectl-edit", update, "old"), entry(mine, apply, "a")}, reason: "written by kubectl-edit"},
		"another release ships the same keys": {entries: []ownership.Entry{entry(ManagerPrefix+"shop/db", apply, "a", "old")}, reason: "shop/db"},
	} {
		t.Run(name, func(t *testing.T) {
			target := version(t, "}, data: {a: '1'}")
			past := Past{Manager: mine, Versions: []Version{version(t, "}, data: {a: '1', old: '1'}"), target}}
			past.IsApplier = func(manager string) bool { return manager == "installer" }
			if c.noHistory {
				past.Versions = past.Versions[1:]
			}
			live := ownership.WithEntries(version(t, fmt.Sprintf("}, data: {a: '1', old: '1%s', theirs: x}", c.value)).Written, c.entries...)
			verdict, reason := past.Judge(live, target), ""
			for _, kept := range verdict.Kept {
				if kept.Path.Last() == "old" {
					reason = kept.Reason
				}
			}
			stays := verdict.Target.Get("data", "old") != nil
			if stays != (c.reason != "") || !strings.Contains(reason, c.reason) || verdict.Target.Get("data", "theirs") != "x" {
				t.Errorf("got %v, kept for %q", verdict.Target["data"], reason)
			}
		})
	}
}

func TestASetIsJudgedMemberByMember(t *testing.T) {
	target := version(t, "finalizers: [new]}")
	past := Past{Manager: mine, Versions: []Version{version(t, "finalizers: [old]}"), target}}
	got := past.Judge(version(t, "finalizers: [old, theirs]}").Written, target).Target.List("metadata", "finalizers")
	if !object.Equal(got, []any{"theirs", "new"}) {
		t.Errorf("got %v", got)
	}
}

func TestTakeOverLeavesOthersTheirFields(t *testing.T) {
	past := Past{Manager: mine, Versions: []Version{version(t, "}, data: {a: '1', b: '1'}")}}
	live := ownership.WithEntries(version(t, "}, data: {a: '1', b: '1', theirs: x}").Written,
		entry(mine, ownership.Apply, "a", "b"), entry(ownership.BeforeFirstApply, ownership.Update, "a", "b", "theirs"),
		entry("helm", ownership.Update, "a"), entry("other", ownership.Apply, "b"))
	taken, err := past.TakeOver(live)
	var got []string
	for _, e := range ownership.Entries(taken) {
		got = append(got, fmt.Sprint(e.Manager(), e.Paths()))
	}
	if want := mine + "[data.a data.b] before-first-apply[data.theirs] other[data.b]"; err != nil || strings.Join(got, " ") != want {
		t.Fatalf("got %v, %v, want %s", got, err, want)
	}
	if again, _ := past.TakeOver(taken); !object.Same(again, taken) {
		t.Errorf("a second take-over gives %v", again)
	}
}
