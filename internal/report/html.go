package report

import (
	"crypto/sha256"
	_ "embed" // for the page's files
	"encoding/base64"
	"html/template"
	"io"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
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
	//go:embed html/filters.js
	filtersJS string
	//go:embed html/grid.js
	gridJS string
	//go:embed html/main.js
	mainJS string
)

func writeHTML(w io.Writer, o *outline) error {
	page, err := template.New("page").Funcs(template.FuncMap{"safe": Safe}).Parse(pageHTML)
	if err != nil {
		return err
	}
	script := `"use strict";` + domJS + objectsJS + detailJS + filtersJS + gridJS + mainJS
	return page.Execute(w, struct {
		Title, Headline, Scope, Verdict, Bump, Policy string
		Report                                        *finding.Report
		Installs                                      [][]string
		Data                                          pageData
		Style                                         template.CSS
		Script                                        template.JS
	}{
		Title: o.title(), Headline: o.headline(), Scope: scope(o.Report), Verdict: o.verdict(), Bump: o.bumpAdvice(),
		// Should escaping ever fail, the browser still runs no other script and makes no request.
		Policy: "default-src 'none'; img-src data:; style-src " + cspHash(pageCSS) + "; script-src " + cspHash(script),
		Report: o.Report, Installs: o.installRows(), Data: o.pageData(),
		Style: template.CSS(pageCSS), Script: template.JS(script), //nolint:gosec // Both are embedded files.
	})
}

func (o *outline) title() string {
	switch {
	case o.Cluster != nil:
		return "Audit of a cluster"
	case o.Target == "":
		return "Findings"
	case o.Target == history.WorkingTreeName:
		return "Upgrades to the working tree"
	}
	return "Upgrades to " + o.Target
}

func cspHash(text string) string {
	// A browser hashes the text with LF, even if a Windows checkout embedded it with CRLF.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
