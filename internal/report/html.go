package report

import (
	"crypto/sha256"
	_ "embed" // for the page's files
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

var (
	//go:embed html/page.html
	pageHTML string
	//go:embed html/page.css
	pageCSS string
	//go:embed html/dom.js
	domJS string
	//go:embed html/objects.js
	objectsJS string
	//go:embed html/detail.js
	detailJS string
	//go:embed html/grid.js
	gridJS string
)

// pageData is what the page's script reads. Wording is done here, so that it is that of the other formats.
type pageData struct {
	Target   string                   `json:"target"`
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
	Field      string   `json:"field"`
	Difference string   `json:"difference"`
	Story      string   `json:"story"`
	Born       string   `json:"born"`
	Route      string   `json:"route"`
	Status     string   `json:"status"`
	Where      string   `json:"where,omitempty"`
	Notes      []string `json:"notes,omitempty"`
}

func writeHTML(w io.Writer, r *finding.Report, options Options) error {
	page, err := template.New("page").Parse(pageHTML)
	if err != nil {
		return err
	}
	o := newOutline(r)
	script := `"use strict";` + domJS + objectsJS + detailJS + gridJS
	return page.Execute(w, struct {
		Headline, Scope, Verdict, Policy string
		Report                           *finding.Report
		Data                             pageData
		Style                            template.CSS
		Script                           template.JS
	}{
		Headline: o.headline(), Scope: scope(r), Verdict: o.verdict(),
		// Should escaping ever fail, the browser still runs no other script and makes no request.
		Policy: "default-src 'none'; img-src data:; style-src " + cspHash(pageCSS) + "; script-src " + cspHash(script),
		Report: r, Data: o.pageData(options.All),
		Style: template.CSS(pageCSS), Script: template.JS(script), //nolint:gosec // Both are embedded files.
	})
}

func cspHash(text string) string {
	// A browser hashes the text with LF, even if a Windows checkout embedded it with CRLF.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (o *outline) pageData(all bool) pageData {
	data := pageData{Target: o.Target, Releases: o.Releases, Births: o.Births, Objects: o.Objects, All: all || o.FailOn == finding.Info}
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
		Finding: f, Field: fieldOf(f), Story: story(f), Difference: difference(f, 2*valueLimit),
		Born: o.releases.Ranges(f.BornIn), Route: route(f.Via, o.releases), Status: "open", Notes: notes(f),
	}
	if f.Suppressed != nil {
		out.Status = suppressorText(f.Suppressed.By)
	}
	if position, ok := o.location(f); ok {
		out.Where = position.String()
	}
	return out
}
