package report

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// pageData is what the page's script reads. Wording is done here, so that it is that of the other formats.
type pageData struct {
	Releases []string                 `json:"releases"`
	Births   []string                 `json:"births"`
	Groups   []pageGroup              `json:"groups"`
	Objects  map[string]object.Object `json:"objects"`
	// All starts the page with bookkeeping shown.
	All bool `json:"all"`
}

type pageGroup struct {
	Title    string        `json:"title"`
	Why      string        `json:"why"`
	Findings []pageFinding `json:"findings"`
}

type pageFinding struct {
	*finding.Finding
	Field        string            `json:"field"`
	Difference   string            `json:"difference"`
	Story        string            `json:"story"`
	Origin       string            `json:"origin"`
	Born         string            `json:"born"`
	Route        string            `json:"route"`
	Status       string            `json:"status"`
	Hop          string            `json:"hop"`
	Where        string            `json:"where,omitempty"`
	Flags        string            `json:"flags,omitempty"`
	Only         string            `json:"only,omitempty"`
	Effect       string            `json:"effect,omitempty"`
	Notes        []string          `json:"notes,omitempty"`
	Folded       []string          `json:"folded,omitempty"`
	Consequences []pageConsequence `json:"consequences"`
}

type pageConsequence struct {
	finding.Consequence
	Born string `json:"born"`
}

func (o *outline) pageData() pageData {
	data := pageData{Releases: o.Releases, Births: o.Births, Objects: o.Objects, All: o.all || o.FailOn == finding.Info}
	if len(data.Births) == 0 && o.Cluster == nil {
		data.Births = o.Releases
	}
	// A cluster born in the target is the fresh install.
	data.Births = slices.DeleteFunc(slices.Clone(data.Births), func(name string) bool { return name == o.Target })
	sections := [][]*finding.Finding{o.open}
	for _, by := range suppressors() {
		sections = append(sections, o.suppressed[by])
	}
	for _, section := range append(sections, o.bookkeeping) {
		for _, g := range byCause(section) {
			out := pageGroup{Title: g.rule, Why: g.why}
			for _, f := range g.findings {
				out.Findings = append(out.Findings, o.pageFinding(f))
			}
			data.Groups = append(data.Groups, out)
		}
	}
	return data
}

func (o *outline) pageFinding(f *finding.Finding) pageFinding {
	out := pageFinding{
		Finding: f, Field: fieldOf(f), Story: story(f), Difference: difference(f, 2*valueLimit), Status: "open", Origin: origin(f),
		Born: o.releases.Ranges(f.BornIn), Route: route(f.Via, o.releases), Hop: f.Hop(), Flags: f.Flags(), Only: only(f),
		Effect: commandEffect(f.Fix), Notes: o.notes(f), Folded: o.folded[f.Key], Consequences: []pageConsequence{},
	}
	for _, c := range worstFirst(f.Consequences) {
		out.Consequences = append(out.Consequences, pageConsequence{c, cmp.Or(o.releases.Ranges(c.BornIn), out.Born)})
	}
	if f.Suppressed != nil {
		out.Status = suppressorText(f.Suppressed.By)
	}
	if position, ok := o.location(f); ok {
		// A page is read on other machines, where a folder outside the project means nothing.
		if !filepath.IsLocal(position.File) {
			position = *f.Location
		}
		out.Where = position.String()
	}
	return out
}
