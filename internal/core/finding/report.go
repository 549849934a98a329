package finding

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// SchemaVersion is the version of the JSON report.
const SchemaVersion = 1

// Report is everything a run found. Every output format is rendered from it alone.
type Report struct {
	SchemaVersion int `json:"schemaVersion"`
	// Checked says what was looked at, where that is neither a history nor a cluster.
	Checked string `json:"-"`
	// Cluster is set by an audit.
	Cluster *Cluster `json:"cluster,omitempty"`
	// Installs is set by an audit too.
	Installs []Install `json:"installs,omitzero"`
	// Upgrade is set by a preflight.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	Target  string   `json:"target,omitempty"`
	// TargetRoot is the slash-separated folder that Locations are relative to:
	// from the repository's root if there is one, else as the user gave it.
	TargetRoot string `json:"targetRoot,omitempty"`
	// TargetAnchor is a line that stands for the target as a whole, for findings about what it no longer ships.
	TargetAnchor *object.Position `json:"targetAnchor,omitempty"`
	Releases     []string         `json:"releases,omitempty"`
	// VersionBump leads from the release before the target to the target, if both have a version.
	VersionBump *VersionBump `json:"versionBump,omitempty"`
	// Births are the releases that clusters were born in.
	Births   []string      `json:"births,omitempty"`
	Appliers []ApplierSpan `json:"appliers,omitempty"`
	Paths    []string      `json:"paths,omitempty"`
	// Explored says which other values a chart's last hop was tried with.
	Explored string `json:"explored,omitempty"`
	// FailOn is the severity from which a finding failed the run.
	FailOn Severity `json:"failOn,omitempty"`
	// AllowIncomplete is set if what is unread did not fail the run.
	AllowIncomplete bool      `json:"allowIncomplete,omitempty"`
	Findings        []Finding `json:"findings"`
	// Unread is what the answer needs and could not be read. Unless a finding fails the run, it makes the verdict Incomplete.
	Unread []Unread `json:"unread,omitzero"`
	// Unknown is what no input could settle.
	Unknown []Unknown `json:"unknown"`
	// Notices are things to know that are neither findings nor unknowns.
	Notices []string `json:"notices,omitempty"`
	// ObjectCount is how many objects were looked at; SkippedFiles how many files were not manifests.
	ObjectCount  int `json:"objectCount"`
	SkippedFiles int `json:"skippedFiles"`
	// Objects holds the redacted objects that findings refer to.
	Objects map[string]object.Object `json:"objects,omitempty"`
}

// ApplierSpan is an applier and the first release that it applied.
type ApplierSpan struct {
	From string `json:"from"`
	Name string `json:"name"`
}

// Cluster is an audited cluster's past.
type Cluster struct {
	BornIn  string `json:"bornIn"`
	Version string `json:"version"`
	// History is newest first.
	History []HistoryEntry `json:"history"`
}

// HistoryEntry is one install or upgrade of a cluster.
type HistoryEntry struct {
	Version        string `json:"version"`
	State          string `json:"state"`
	StartedTime    string `json:"startedTime,omitempty"`
	CompletionTime string `json:"completionTime,omitempty"`
}

// Unknown is something that could not be decided, and so is not known to be clean.
type Unknown struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// NewKey derives a finding's ID from the parts that identify it. None may be a Secret's value.
func NewKey(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:6])
}

// KeyWith derives an ID from the finding's type, object and path, and from what tells it apart from others there.
func (f *Finding) KeyWith(identity ...string) string {
	return NewKey(slices.Concat([]string{string(f.Type), f.Group, f.Kind, f.Namespace, f.Name}, f.Path, identity)...)
}

// Normalize sorts the report, worst first, and gives the lists that JSON promises a value.
func (r *Report) Normalize() {
	r.SchemaVersion = SchemaVersion
	r.Findings = orEmpty(r.Findings)
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Path, f.Consequences = orEmpty(f.Path), orEmpty(f.Consequences)
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity.Rank(), b.Severity.Rank()), a.Compare(b.ID), slices.Compare(a.Path, b.Path),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Type, b.Type), cmp.Compare(len(a.BornIn), len(b.BornIn)), cmp.Compare(a.Key, b.Key))
	})
	slices.SortFunc(r.Unknown, func(a, b Unknown) int { return cmp.Or(cmp.Compare(a.What, b.What), cmp.Compare(a.Why, b.Why)) })
	r.Unknown, r.Unread = orEmpty(slices.Compact(r.Unknown)), SortUnread(r.Unread)
	if u := r.Upgrade; u != nil {
		u.Creates, u.Deletes = orEmpty(u.Creates), orEmpty(u.Deletes)
	}
	if r.Cluster != nil {
		r.Cluster.History = orEmpty(r.Cluster.History)
	}
}

func orEmpty[S ~[]E, E any](s S) S {
	if s == nil {
		return S{}
	}
	return s
}

// Fails reports whether a finding that counts is at or above floor.
func (r *Report) Fails(floor Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Suppressed == nil && f.Severity.AtLeast(floor) })
}
