package record

import (
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

func noon() time.Time { return time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC) }

func sample(t testing.TB) (*Record, object.Object) {
	r := New("shop", "web")
	r.Start("1.0.0", nil, noon())
	r.Complete(noon())
	r.Inventory = []Item{{ID: object.NamespaceID("shop"), APIVersion: "v1", Pending: &Pending{
		Carried: []Field{{Path: object.Path{"spec", "n"}, Value: int64(1) << 60}},
	}}}
	stored, _, err := r.ConfigMaps()
	if err != nil {
		t.Fatal(err)
	}
	return r, stored
}

func TestRecordSurvivesStorage(t *testing.T) {
	want, stored := sample(t)
	got, err := Read(stored)
	if err != nil {
		t.Fatal(err)
	}
	if !Is(stored) || got.BornIn != "1.0.0" || !reflect.DeepEqual(got.History, want.History) || !reflect.DeepEqual(got.Inventory, want.Inventory) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestReadExplainsWhatItCannotRead(t *testing.T) {
	_, stored := sample(t)
	for want, o := range map[string]object.Object{
		"schema version 3":           stored.With(`{"schemaVersion": 3}`, "data", recordKey),
		"damaged: record.json":       stored.Without("data"),
		"damaged: inventory.json.gz": stored.With("AAAA", "binaryData", inventoryKey),
	} {
		if _, err := Read(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALargeInventoryIsStoredInParts(t *testing.T) {
	want, small := sample(t)
	for i := range 40_000 {
		want.Inventory = append(want.Inventory, Item{ID: object.NamespaceID(fmt.Sprint("n-", i)), APIVersion: "v1", UID: rand.Text(), Stamp: rand.Text()})
	}
	stored, parts, err := want.ConfigMaps()
	if err != nil || len(parts) != 2 || !IsPart(parts[0]) || Is(parts[0]) || IsPart(stored) || len(Parts(small)) > 0 {
		t.Fatalf("%d parts, error %v", len(parts), err)
	}
	got, err := Read(stored, parts[1], small, parts[0])
	if err != nil || got.SchemaVersion != 2 || !reflect.DeepEqual(got.Inventory, want.Inventory) {
		t.Fatalf("the inventory differs; error %v", err)
	}
	if _, err := Read(stored, parts[0]); err == nil || !strings.Contains(err.Error(), parts[1].Name()+" is missing") {
		t.Errorf("without a part: %v", err)
	}
	got.Inventory = got.Inventory[:1]
	if again, _, err := got.ConfigMaps(); err != nil || !object.Equal(again, small) {
		t.Errorf("once it fits it is stored as %v, %v", again, err)
	}
}

func TestAnInventoryThatWillOutgrowTheLimitIsRefused(t *testing.T) {
	item := Item{Kept: []Kept{{Reason: strings.Repeat("x", 900)}}}
	if err := CheckSize(slices.Repeat([]Item{item}, 65_000)); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestConditionsFollowTheApplies(t *testing.T) {
	r := New("shop", "web")
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() { r.Start("1", nil, noon()) }, "False True False Partial"},
		{func() { r.Complete(noon()) }, "True False False Completed"},
		{func() { r.Start("2", nil, noon()) }, "True True False Partial"},
		{func() { r.Fail("TimedOut", "late", noon()) }, "True False True Partial"},
		{func() { r.Start("2", nil, noon()); r.Complete(noon()) }, "True False False Completed"},
	} {
		step.do()
		got := fmt.Sprintf("%s %s %s %s", r.Condition(Available).Status, r.Condition(Progressing).Status, r.Condition(Failing).Status, r.History[0].State)
		if got != step.want {
			t.Errorf("at %s: got %s, want %s", r.Version(), got, step.want)
		}
	}
	if len(r.History) != 3 || !slices.Equal(r.Route(), []string{"1", "2"}) {
		t.Errorf("history is %+v", r.History)
	}
}

func TestBirthOutlivesTheCapOnHistory(t *testing.T) {
	r := New("shop", "web")
	for i := range 2 * maxHistory {
		r.Start(fmt.Sprint(i), nil, noon())
	}
	if len(r.History) != maxHistory || r.BornIn != "0" || r.Route()[0] != "0" || r.Version() != "199" {
		t.Errorf("born in %s, route %v", r.BornIn, r.Route())
	}
}

func FuzzRead(f *testing.F) {
	_, stored := sample(f)
	f.Add(stored.Text("data", recordKey), stored.Text("binaryData", inventoryKey))
	f.Add(`{"schemaVersion": 1}`, "")
	f.Fuzz(func(t *testing.T, head, inventory string) {
		r, err := Read(stored.With(head, "data", recordKey).With(inventory, "binaryData", inventoryKey))
		if err == nil && len(r.Route()) > len(r.History) {
			t.Errorf("route %v is longer than the history", r.Route())
		}
	})
}
