package chart

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sync"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

// traits are what a chart's text may ask about the cluster, other than by lookup.
type traits struct {
	readsInstall, readsRevision bool
	// probedGroups are the API groups that the chart both tests for and may define itself.
	probedGroups []string
}

var probePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`APIVersions\.Has\s+"([^"/]+)/`) })

// mentions are the words of a file that decide traits.
type mentions struct {
	install, revision, crd bool
	probedGroups           []string
}

var fileMentions = memo.New[textRef, mentions](16 << 20)

func mentionsOf(text []byte) mentions {
	m, _ := fileMentions.Get(refOf(text), len(text)+200, func() (mentions, error) {
		has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
		m := mentions{install: has("IsInstall") || has("IsUpgrade"), revision: has(".Revision"), crd: has("CustomResourceDefinition")}
		for _, match := range probePattern().FindAllSubmatch(text, -1) {
			m.probedGroups = append(m.probedGroups, string(match[1]))
		}
		return m, nil
	})
	return m
}

// traitsOf reads every file, since tpl can make a template of any of them.
func traitsOf(root *helmchart.Chart) (t traits) {
	var texts [][]byte
	var probed []string
	hasCRDs := false
	walk(root, func(c *helmchart.Chart) {
		for _, f := range c.Raw {
			m := mentionsOf(f.Data)
			t.readsInstall, t.readsRevision, hasCRDs = t.readsInstall || m.install, t.readsRevision || m.revision, hasCRDs || m.crd
			texts, probed = append(texts, f.Data), append(probed, m.probedGroups...)
		}
	})
	slices.Sort(probed)
	for _, group := range slices.Compact(probed) {
		if hasCRDs && slices.ContainsFunc(texts, func(text []byte) bool { return bytes.Contains(text, []byte("group: "+group)) }) {
			t.probedGroups = append(t.probedGroups, group)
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
