// Package finding is the result of a replay or an audit, as data. Its JSON form
// is a contract: fields are added, never renamed or removed.
package finding

import "github.com/vestige-k8s/vestige/internal/core/object"

// Type is the kind of difference.
type Type string

// The types.
const (
	LeftoverField  Type = "leftover-field"
	StaleValue     Type = "stale-value"
	MissingField   Type = "missing-field"
	MissingObject  Type = "missing-object"
	Orphan         Type = "orphan"
	UpgradeBlocked Type = "upgrade-blocked"
	DataLoss       Type = "data-loss"
	ValueIgnored   Type = "value-ignored"
)

// Finding is one way in which a cluster differs from a fresh install or, in an audit, breaks a rule.
type Finding struct {
	// Key is the finding's ID, stable across runs and new releases.
	Key      string   `json:"id"`
	Type     Type     `json:"type,omitempty"`
	Rule     string   `json:"rule,omitempty"`
	Severity Severity `json:"severity"`
	// Install is the NAMESPACE/NAME of the audited install that the finding belongs to.
	Install string `json:"install,omitempty"`
	object.ID
	Path object.Path `json:"path"`
	// Value is the upgraded cluster's, except that a missing field has the fresh install's.
	Value      any  `json:"value"`
	FreshValue any  `json:"freshValue"`
	Redacted   bool `json:"redacted,omitempty"`
	// Details breaks a large stale value, such as a CRD's versions, into the fields that differ.
	Details []Detail `json:"details,omitempty"`
	// Message states the finding in a sentence, where its type, path and values do not.
	Message string `json:"message,omitempty"`
	// Uncertain means that something vestige cannot see may have resolved it.
	Uncertain bool `json:"uncertain,omitempty"`

	// At is the release whose hop is refused or loses data; Error is the refusal in the tool's words.
	At    string `json:"at,omitempty"`
	Error string `json:"error,omitempty"`

	BornIn []string `json:"bornIn,omitempty"`
	// Via is one route that shows the finding, from a birth to the target.
	Via          []string      `json:"via,omitempty"`
	Cause        Cause         `json:"cause"`
	WrittenBy    []Writer      `json:"writtenBy,omitempty"`
	Consequences []Consequence `json:"consequences"`
	Fix          Fix           `json:"fix"`
	// ExplainedBy holds the IDs of the audit findings that have this one among their consequences.
	ExplainedBy []string `json:"explainedBy,omitempty"`
	// Timeline is what the manifests say of the field, release by release.
	Timeline []Span `json:"timeline,omitempty"`
	// Location is the nearest line that exists in the target, relative to the release's root.
	Location *object.Position `json:"location,omitempty"`
	// Upgraded and Fresh are keys into the report's Objects.
	Upgraded string `json:"upgradedObject,omitempty"`
	Fresh    string `json:"freshObject,omitempty"`

	// Values are the least of a chart's values that the finding needs, over the user's own, which are never among them.
	Values map[string]any `json:"values,omitempty" mask:"-"`
	// ReleaseName is the name that the chart must be installed under, if its own does not show the finding.
	ReleaseName string `json:"releaseName,omitempty"`
	// ValuesFiles are the chart's ci/ files that the finding shows with, if the default values do not show it.
	ValuesFiles []string `json:"valuesFiles,omitempty"`

	// Appliers are those of the run that show the finding, if not all do.
	Appliers []string `json:"appliers,omitempty"`
	// Detour is set if upgrades that succeed do not show the finding.
	Detour Detour `json:"detour,omitempty"`

	// Suppressed is set if the finding does not count towards the exit status.
	Suppressed *Suppression `json:"suppressed,omitempty"`
	// Verified is the result of replaying Via on a real API server.
	Verified *Verification `json:"verified,omitempty"`
}

// FromHopRule reports whether a rule found this in what a hop does, and not a server in a request.
func (f *Finding) FromHopRule() bool {
	return f.Type != "" && f.At != "" && f.Message != "" && f.Error == ""
}

// Detour is what a route holds besides upgrades that succeed.
type Detour string

// The detours, named as in --paths.
const (
	Rollback      Detour = "rollback"
	FailedUpgrade Detour = "failed"
)

// Hop names the operation that reaches At: "rollback" or "upgrade".
func (f *Finding) Hop() string {
	if f.Detour == Rollback {
		return "rollback"
	}
	return "upgrade"
}

// MaxDetails is the most that a finding lists.
const MaxDetails = 200

// Detail is one differing field inside a finding's value.
type Detail struct {
	Path       object.Path `json:"path"`
	Value      any         `json:"value"`
	FreshValue any         `json:"freshValue"`
}

// IsDescription relies on maps being followed to their leaves: a property that
// is itself called description differs at description.type or deeper.
func (d Detail) IsDescription() bool { return d.Path.Last() == "description" }

// Cause is how a finding came about.
type Cause struct {
	Summary string `json:"summary"`
	// Why is the applier's behaviour behind it, worded alike for all findings that share it.
	Why string `json:"why,omitempty"`
	// Applier owns the object now.
	Applier string `json:"applier,omitempty"`
	// LastSet is the last line that set the field. A default has none, so there it is the line whose change exposed it.
	LastSet *Source `json:"lastSet,omitempty"`
	// DroppedIn is the release that dropped the field or object.
	DroppedIn string `json:"droppedIn,omitempty"`
	// Changed is the line whose change brought the difference about, or exposed a sticky default.
	Changed *Source `json:"changed,omitempty"`
	// Defaulted means that the server filled the value in.
	Defaulted bool       `json:"defaulted,omitempty"`
	HandOvers []HandOver `json:"handOvers,omitempty"`
}

// Source is a line in a release.
type Source struct {
	Release string `json:"release"`
	object.Position
}

// HandOver is an object passing from one applier to another.
type HandOver struct {
	Release string `json:"release"`
	From    string `json:"from"`
	To      string `json:"to"`
}

// Writer is a field manager that wrote a field.
type Writer struct {
	Manager   string `json:"manager"`
	Operation string `json:"operation"`
	Time      string `json:"time"`
}

// Consequence is a rule that holds on the upgraded cluster and not on the fresh one.
type Consequence struct {
	Rule string `json:"rule"`
	object.ID
	Severity Severity `json:"severity"`
	Certain  bool     `json:"certain"`
	BornIn   []string `json:"bornIn,omitempty"`
	Message  string   `json:"message"`
}

// Fix is how to repair a finding.
type Fix struct {
	Summary string `json:"summary"`
	// Edit is the change to the target's manifests that repairs it; nil if there is none.
	Edit *Edit `json:"edit,omitempty"`
	// Command repairs one cluster. Its arguments are quoted for a POSIX shell.
	Command string `json:"command,omitempty"`
	// ReadOnly means that Command only shows something, such as a plan, and changes no cluster.
	ReadOnly bool `json:"readOnly,omitempty"`
}

// Edit is a change to an object's manifest.
type Edit struct {
	Op EditOp `json:"op"`
	// Path and Value are the field to write, for SetField. A nil Value writes null.
	Path  object.Path `json:"path,omitempty"`
	Value any         `json:"value"`
}

// EditOp is the kind of an edit.
type EditOp string

// The edits.
const (
	SetField          EditOp = "set"
	RemoveField       EditOp = "remove"
	AddDeleteManifest EditOp = "delete-manifest"
	// ShipAgain brings back the object's last manifest, with Value at Path.
	ShipAgain EditOp = "ship-again"
)

// Span is a run of releases whose manifests say the same about a field.
type Span struct {
	From    string    `json:"from"`
	To      string    `json:"to"`
	State   SpanState `json:"state"`
	Applier string    `json:"applier,omitempty"`
}

// SpanState is what a release's manifest says about a finding's field.
type SpanState string

// The states.
const (
	SpanSet        SpanState = "set"         // a fresh install of it has the finding's value, or ships the object
	SpanOther      SpanState = "other-value" // it has another value
	SpanUnset      SpanState = "unset"       // it has the object without the field
	SpanNotShipped SpanState = "not-shipped" // it lacks the object
)

// Suppression says why a finding does not fail the run.
type Suppression struct {
	By     Suppressor `json:"by"`
	Reason string     `json:"reason,omitempty"`
}

// Suppressor is what suppressed a finding.
type Suppressor string

// The suppressors.
const (
	AlreadyReleased Suppressor = "already-released"
	Waiver          Suppressor = "waiver"
	Baseline        Suppressor = "baseline"
)

// Verification is the outcome of running a finding's route on a real API server.
type Verification struct {
	Confirmed bool `json:"confirmed"`
	// Skipped means that an API server alone cannot show such a finding, so it was not tried.
	Skipped bool   `json:"skipped,omitempty"`
	Note    string `json:"note,omitempty"`
}
