package report

import "github.com/vestige-k8s/vestige/internal/core/finding"

// Unread writes the section that says what could not be read, if anything, after an empty line.
// It is never cut short, since the verdict rests on it.
func (p *Page) Unread(unread []finding.Unread) {
	if len(unread) == 0 {
		return
	}
	p.Line()
	p.Line(p.Paint(Yellow, "UNREAD"), "  ", Count(len(unread), "thing"), " that the answer needs could not be read")
	entries := make([]finding.Unknown, len(unread))
	for i, u := range unread {
		entries[i] = finding.Unknown(u)
	}
	reasons, subjects := byReason(entries)
	for _, why := range reasons {
		p.Wrap("  - ", Plain, brief(subjects[why], "; ", true)+": "+why)
	}
}
