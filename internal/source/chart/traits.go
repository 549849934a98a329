package chart

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sync"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// traits are what a chart's text may ask about the cluster, other than by lookup.
type traits struct {
	readsInstall, readsRevision bool
	// probedGroups are the API groups that the chart both tests for and may define itself.
	probedGroups []string
}

var probePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`APIVersions\.Has\s+"([^"/]+)/`) })

// traitsOf reads every file, since tpl can make a template of any of them.
func traitsOf(root *helmchart.Chart) traits {
	var texts [][]byte
	walk(root, func(c *helmchart.Chart) {
		for _, f := range c.Raw {
			texts = append(texts, f.Data)
		}
	})
	mentions := func(word string) bool {
		return slices.ContainsFunc(texts, func(text []byte) bool { return bytes.Contains(text, []byte(word)) })
	}
	t := traits{readsInstall: mentions("IsInstall") || mentions("IsUpgrade"), readsRevision: mentions(".Revision")}
	if !mentions("CustomResourceDefinition") {
		return t
	}
	for _, text := range texts {
		for _, match := range probePattern().FindAllSubmatch(text, -1) {
			if group := string(match[1]); !slices.Contains(t.probedGroups, group) && mentions("group: "+group) {
				t.probedGroups = append(t.probedGroups, group)
			}
		}
	}
	return t
}

// with adds what the user's own values may ask, through tpl.
func (t traits) with(given history.Values) traits {
	values := fmt.Append(nil, given)
	t.readsInstall = t.readsInstall || bytes.Contains(values, []byte("IsInstall")) || bytes.Contains(values, []byte("IsUpgrade"))
	t.readsRevision = t.readsRevision || bytes.Contains(values, []byte(".Revision"))
	return t
}
