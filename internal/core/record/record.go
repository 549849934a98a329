// Package record is what `vestige apply` keeps in a cluster about a release: its
// birth, history, conditions and inventory. It reads and writes no cluster itself.
package record

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
)

const (
	// SchemaVersion is the version of a record that is stored in one ConfigMap.
	SchemaVersion = 1
	// splitVersion is that of a record whose inventory is in ConfigMaps of its own.
	splitVersion = 2
)

// maxHistory is the most entries kept. The first one is never dropped.
const maxHistory = 100

// Record is one release in one cluster.
type Record struct {
	SchemaVersion int    `json:"schemaVersion"`
	Name          string `json:"name"`
	Namespace     string `json:"namespace"`
	// BornIn is the first version that was applied.
	BornIn string `json:"bornIn"`
	// Adopted means that objects were there before it, so the true birth may be earlier.
	Adopted bool `json:"adopted,omitempty"`
	// History is newest first.
	History    []Entry            `json:"history"`
	Conditions []metav1.Condition `json:"conditions"`
	// Inventory lists every object that the release may have written and not deleted.
	Inventory []Item `json:"inventory,omitempty"`
}

// State is how far an apply got.
type State string

// The states. A Partial entry that has a completion time was given up.
const (
	Partial   State = "Partial"
	Completed State = "Completed"
)

// Entry is one apply.
type Entry struct {
	State          State      `json:"state"`
	Version        string     `json:"version"`
	StartedTime    time.Time  `json:"startedTime"`
	CompletionTime *time.Time `json:"completionTime,omitempty"`
	// AcceptedRisks are the objections that --force overrode.
	AcceptedRisks []string `json:"acceptedRisks,omitempty"`
}

// The types of condition.
const (
	// Available is true once any apply has completed.
	Available = "Available"
	// Progressing is true from an apply's first write to its end.
	Progressing = "Progressing"
	// Failing is true if the last apply ended in an error.
	Failing = "Failing"
)

// Item is one object of the inventory.
type Item struct {
	object.ID
	APIVersion string `json:"apiVersion"`
	UID        string `json:"uid,omitempty"`
	// Stamp is a digest of the manifest and the object as the last apply left it,
	// without a Secret's values. While it matches, there is nothing to do.
	Stamp string `json:"stamp,omitempty"`
	// Kept is where the object still differs from a fresh install.
	Kept []Kept `json:"kept,omitempty"`
	// Residue lists the fields known to be the release's own leftovers and not yet gone. The
	// proof may not last: a default is told by the manifest or CRD that an apply replaces.
	Residue []object.Path `json:"residue,omitempty"`
	// Lists tells the release's items from others' in the lists that the API replaces whole.
	Lists Lists `json:"lists,omitempty"`
	// Ran is a digest of the manifest of a Job that deletes itself, once that has had its run.
	Ran string `json:"ran,omitempty"`
	// Pending is set while the object is being recreated.
	Pending *Pending `json:"pending,omitempty"`
}

// Lists holds a short digest of each item that a release applied, by the path of its list.
type Lists map[string][]string

// Kept is a difference from a fresh install that apply must not or cannot touch.
type Kept struct {
	// Path is empty if it is the whole object.
	Path   object.Path `json:"path,omitempty"`
	Reason string      `json:"reason"`
}

// Pending is what an interrupted apply hands to the next.
type Pending struct {
	// Carried are others' fields on the deleted object, and Owners its managedFields.
	Carried []Field           `json:"carried,omitempty"`
	Owners  []ownership.Entry `json:"owners,omitempty"`
}

// Field is a field and its value.
type Field struct {
	Path  object.Path `json:"path"`
	Value any         `json:"value"`
}

// New returns the record of a release that has never been applied.
func New(namespace, name string) *Record {
	return &Record{SchemaVersion: SchemaVersion, Namespace: namespace, Name: name}
}

// Version returns the version last applied, completely or not; "" if there is none.
func (r *Record) Version() string {
	if len(r.History) == 0 {
		return ""
	}
	return r.History[0].Version
}

// Settled reports whether the last apply completed.
func (r *Record) Settled() bool { return len(r.History) > 0 && r.History[0].State == Completed }

// Route lists the versions that the cluster went through, oldest first.
func (r *Record) Route() []string {
	var route []string
	for _, entry := range slices.Backward(r.History) {
		route = append(route, entry.Version)
	}
	return slices.Compact(route)
}

// Condition returns the condition of that type; its status is "" if there is none.
func (r *Record) Condition(conditionType string) metav1.Condition {
	if c := meta.FindStatusCondition(r.Conditions, conditionType); c != nil {
		return *c
	}
	return metav1.Condition{Type: conditionType}
}

// Start adds a Partial entry, and gives up the one before if it never ended.
func (r *Record) Start(version string, risks []string, now time.Time) {
	if len(r.History) == 0 {
		r.BornIn = version
		r.set(Available, false, "Installing", "No apply has completed yet", now)
	} else if r.History[0].CompletionTime == nil {
		r.History[0].CompletionTime = &now
	}
	r.History = slices.Insert(r.History, 0, Entry{State: Partial, Version: version, StartedTime: now, AcceptedRisks: risks})
	if len(r.History) > maxHistory {
		r.History = slices.Delete(r.History, maxHistory-1, len(r.History)-1)
	}
	r.Report("Applying "+version, now)
	r.set(Failing, false, "AsExpected", "", now)
}

// Report says what the running apply is doing.
func (r *Record) Report(message string, now time.Time) {
	r.set(Progressing, true, "Applying", message, now)
}

// Complete ends the running apply well.
func (r *Record) Complete(now time.Time) {
	r.History[0].State, r.History[0].CompletionTime = Completed, &now
	r.set(Available, true, "Applied", "Done applying "+r.Version(), now)
	r.set(Progressing, false, "Applied", "The release is at "+r.Version(), now)
}

// Fail ends the running apply badly. Its entry stays Partial.
func (r *Record) Fail(reason, message string, now time.Time) {
	r.History[0].CompletionTime = &now
	r.set(Progressing, false, reason, "Stopped on the way to "+r.Version(), now)
	r.set(Failing, true, reason, message, now)
}

// maxMessage keeps a message that lists many objects from filling the record.
const maxMessage = 4000

func (r *Record) set(conditionType string, holds bool, reason, message string, now time.Time) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&r.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: finding.Clip(message, maxMessage), LastTransitionTime: metav1.NewTime(now),
	})
}
