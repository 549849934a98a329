package fixcluster

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Summary is a plan, or what became of it. It holds no Secret's values.
type Summary struct {
	SchemaVersion int `json:"schemaVersion"`
	// Applied is unset for a plan; Undo is set if the changes are being reversed.
	Applied  bool              `json:"applied"`
	Undo     bool              `json:"undo,omitempty"`
	UndoFile string            `json:"undoFile,omitempty"`
	Changes  []Step            `json:"changes"`
	Skipped  []Skip            `json:"skipped"`
	Restart  []Restart         `json:"restart"`
	Unread   []finding.Unread  `json:"unread,omitzero"`
	Unknown  []finding.Unknown `json:"unknown"`
	Notices  []string          `json:"notices,omitempty"`
}

// Step is one change, fit for output.
type Step struct {
	Action guard.Action `json:"action"`
	object.ID
	Fields  []guard.Field `json:"fields,omitempty"`
	Manager string        `json:"manager,omitempty"`
	// Owns lists the fields that an adoption gives to Manager.
	Owns []object.Path `json:"owns,omitempty"`
	// Former is the manager of the earlier adoption that this one corrects.
	Former  string        `json:"former,omitempty"`
	Reason  string        `json:"reason,omitempty"`
	Outcome guard.Outcome `json:"outcome"`
	Why     string        `json:"why,omitempty"`
}

func newSummary(results []guard.Result, applied bool) *Summary {
	s := &Summary{SchemaVersion: finding.SchemaVersion, Applied: applied, Changes: []Step{}, Skipped: []Skip{}, Restart: []Restart{}, Unknown: []finding.Unknown{}}
	for _, r := range results {
		step := Step{Action: r.Action, ID: r.ID, Manager: r.Manager, Reason: r.Reason, Outcome: r.Outcome, Why: r.Why}
		for _, field := range r.Fields {
			if object.IsSecretValue(r.ID, field.Path) {
				field.Value, field.Replacement = nil, nil
			}
			step.Fields = append(step.Fields, field)
		}
		if r.Action == guard.Adopt && len(r.Entries) > 0 {
			step.Owns, step.Former = r.Entries[0].Paths(), r.Former.Manager()
		}
		s.Changes = append(s.Changes, step)
	}
	return s
}

func (s *Summary) count(outcome guard.Outcome) int {
	n := 0
	for _, step := range s.Changes {
		if step.Outcome == outcome {
			n++
		}
	}
	return n
}

// Withheld reports whether something that was proven, or asked for, is left undone.
func (s *Summary) Withheld() bool {
	return s.count(guard.LeftAlone) > 0 || slices.ContainsFunc(s.Skipped, func(skip Skip) bool { return skip.Named })
}
