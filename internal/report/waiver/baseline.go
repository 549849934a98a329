package waiver

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/report"
)

// baselineVersion is the version of the baseline file.
const baselineVersion = 1

// Baseline is the findings that were known at some point. A saved JSON report reads as one too.
type Baseline struct {
	SchemaVersion int     `json:"schemaVersion"`
	Findings      []Known `json:"findings"`
}

// Known is a finding in a baseline. It holds no value, so the file is safe to commit.
type Known struct {
	ID       string           `json:"id"`
	Severity finding.Severity `json:"severity"`
	// Subject is for whoever reviews a change to the file.
	Subject string `json:"subject"`
}

// NewBaseline records every finding that no waiver accounts for.
func NewBaseline(r *finding.Report) *Baseline {
	b := &Baseline{SchemaVersion: baselineVersion, Findings: []Known{}}
	for _, f := range r.Findings {
		if f.Suppressed == nil || f.Suppressed.By != finding.Waiver {
			b.Findings = append(b.Findings, Known{f.Key, f.Severity, strings.TrimSpace(f.String() + " " + f.Path.String())})
		}
	}
	return b
}

// ParseBaseline reads a baseline file. The name labels errors.
func ParseBaseline(name string, data []byte) (*Baseline, error) {
	var b Baseline
	if err := report.Decode(name, data, baselineVersion, &b); err != nil {
		return nil, err
	}
	for i, known := range b.Findings {
		if _, err := finding.ParseSeverity(string(known.Severity)); err != nil || known.ID == "" {
			return nil, fmt.Errorf("%s: finding %d needs an id and a severity; write the file again with --write-baseline", name, i+1)
		}
	}
	return &b, nil
}

// Apply marks the findings that the baseline holds. One that has grown worse counts again.
func (b *Baseline) Apply(r *finding.Report) {
	known := make(map[string]finding.Severity, len(b.Findings))
	for _, k := range b.Findings {
		known[k.ID] = k.Severity
	}
	seen := map[string]bool{}
	for i := range r.Findings {
		f := &r.Findings[i]
		severity, ok := known[f.Key]
		if !ok {
			continue
		}
		seen[f.Key] = true
		switch {
		case f.Suppressed != nil:
		case severity.AtLeast(f.Severity):
			f.Suppressed = &finding.Suppression{By: finding.Baseline}
		default:
			r.Notices = append(r.Notices, fmt.Sprintf("finding %s is %s in the baseline and now %s, so it counts", f.Key, severity, f.Severity))
		}
	}
	// An incomplete run may lack a finding only because it did not see it.
	if gone := len(known) - len(seen); gone > 0 && len(r.Unread) == 0 {
		r.Notices = append(r.Notices, "the baseline holds "+report.Count(gone, "finding")+" that this run lacks; --write-baseline brings it up to date")
	}
}
