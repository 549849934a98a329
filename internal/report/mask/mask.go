// Package mask keeps private values out of output: the literal env values, arguments and ConfigMap
// data that came from a cluster or from the user's chart values. Every result and every error
// passes through Apply just before it is printed, so nothing that decides sees a masked value.
package mask

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Hidden stands in for a value.
const Hidden = "(hidden)"

// Mask knows where the values of one run came from. The zero value hides only
// what Secrets hold. Once it has been told everything, it is safe for concurrent use.
type Mask struct {
	// Show turns masking off, except for Secrets.
	Show bool

	cluster bool
	// given holds the strings and numbers among the user's values.
	given set
	// live holds the literals of objects that were read from a cluster.
	live    set
	sources []*source
	// secrets are values that a Secret gave to a chart, which may put them anywhere.
	secrets set
}

// Source is a release, or other manifests that the user gave.
type Source struct {
	Objects []object.Object
	// Bare renders a chart without what the user's values say. It is nil if they had no part in Objects.
	Bare func() []object.Object
	// Holds reports whether a chart's own files have the text. It is nil for anything else.
	Holds func(text string) bool
}

// source puts off the work, since most runs never ask about most releases.
type source struct {
	Source
	literals, own func() set
}

type set map[string]bool

func (s *set) add(text string) {
	if *s == nil {
		*s = set{}
	}
	(*s)[text] = true
}

// AddValues takes the chart values that the user gave.
func (m *Mask) AddValues(values map[string]any) {
	mapLeaves(values, nil, func(_ object.Path, leaf any) any {
		if text, ok := textOf(leaf); ok {
			m.given.add(text)
		}
		return leaf
	})
}

// AddSecrets takes text from a Secret that went into a chart's values. Show does not show it.
func (m *Mask) AddSecrets(texts ...string) {
	for _, text := range texts {
		if len(text) >= minWord {
			m.secrets.add(text)
			m.secrets.add(base64.StdEncoding.EncodeToString([]byte(text)))
		}
	}
}

// withoutSecrets hides each secret in a text. One that could be a word counts only in quotes, unless a chart wrote the text.
func (m *Mask) withoutSecrets(text string, byChart bool) string {
	if m.secrets[text] {
		return Hidden
	}
	for _, secret := range m.secrets.sorted() {
		for _, n := range spellings(secret, byChart) {
			text = n.replace(text)
		}
	}
	return text
}

// AddSource takes manifests. What they hold by themselves stays visible.
func (m *Mask) AddSource(s Source) {
	literals := sync.OnceValue(func() set { return literalsOf(s.Objects) })
	own := literals
	if s.Bare != nil {
		own = sync.OnceValue(func() set { return literalsOf(s.Bare()) })
	}
	m.sources = append(m.sources, &source{s, literals, own})
}

// DropSources forgets the sources added so far.
func (m *Mask) DropSources() { m.sources = nil }

// AddCluster says that the run has read a cluster, so that every literal is hidden
// unless a source holds it. Those of the objects are also looked for in messages.
func (m *Mask) AddCluster(objects ...object.Object) {
	m.cluster = true
	for text := range literalsOf(objects) {
		m.live.add(text)
	}
}

func (m *Mask) active() bool { return !m.Show && (m.cluster || len(m.given) > 0) }

// hides reports whether a literal may have come from the cluster or from the user's values.
func (m *Mask) hides(literal string) bool {
	if !m.active() || slices.ContainsFunc(m.sources, func(s *source) bool { return s.Bare == nil && s.literals()[literal] }) {
		return false
	}
	// Each answer costs renderings, so only the newest release that has the literal is asked.
	for _, s := range slices.Backward(m.sources) {
		if s.literals()[literal] {
			return !m.isChartText(literal) && !s.own()[literal]
		}
	}
	return m.cluster || !m.isChartText(literal)
}

// isChartText covers what no bare rendering shows, such as a line that only some values turn on.
func (m *Mask) isChartText(literal string) bool {
	for text := range m.given {
		if strings.Contains(literal, text) || strings.Contains(text, literal) {
			return false
		}
	}
	return m.inChart(literal)
}

func (m *Mask) inChart(text string) bool {
	return slices.ContainsFunc(m.sources, func(s *source) bool { return s.Holds != nil && s.Holds(text) })
}

// textOf returns a leaf as text. A boolean, a null or an empty string keeps no secret.
func textOf(leaf any) (string, bool) {
	switch leaf := leaf.(type) {
	case nil, bool:
		return "", false
	case string:
		return leaf, leaf != ""
	case float64:
		// Values files give every number as one.
		if whole := int64(leaf); float64(whole) == leaf {
			return fmt.Sprint(whole), true
		}
	}
	return fmt.Sprint(leaf), true
}
