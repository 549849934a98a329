package chart

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"

	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

// Helm's engine parses every file at every run, and copies them all at every call of tpl. This one runs the
// same templates with text/template, as Helm does, but parses a text once, and can run some files alone.

// maxIncludeDepth is Helm's limit on a named template that includes itself.
const maxIncludeDepth = 1000

// tplName is what Helm calls the text that tpl is given.
const tplName = "gotpl"

type trees = map[string]*parse.Tree

var tplTrees = memo.New[string, trees](8 << 20)

// treeSize estimates the memory of a parsed text. Only a large one is mostly plain text.
func treeSize(length int) int { return 2*length + 12*min(length, 16<<10) + 500 }

func parseTemplate(name, text string) (trees, error) {
	return parse.Parse(name, text, "", "", knownFuncs())
}

// templateSet is the named templates that one run can call.
type templateSet struct {
	root *template.Template
	// depths counts the calls under way of each named template.
	depths map[string]int
	// includes counts all such calls.
	includes *int
}

var emptySet = sync.OnceValue(func() *template.Template { return template.New(tplName).Funcs(helmFuncs()) })

func newTemplateSet(includes *int, funcs ...template.FuncMap) templateSet {
	// It has no way to fail.
	root, _ := emptySet().Clone()
	root.Option("missingkey=zero")
	for _, more := range funcs {
		root.Funcs(more)
	}
	return templateSet{depths: map[string]int{}, includes: includes}.on(root)
}

func (s templateSet) on(root *template.Template) templateSet {
	s.root = root
	root.Funcs(template.FuncMap{"include": s.include, "tpl": s.tpl})
	return s
}

func (s templateSet) add(parsed trees) {
	for name, tree := range parsed {
		// It has no way to fail.
		_, _ = s.root.AddParseTree(name, tree)
	}
}

func (s templateSet) include(name string, data any) (string, error) {
	if s.depths[name] > maxIncludeDepth {
		return "", errors.New("includes nest too deeply")
	}
	*s.includes++
	s.depths[name]++
	defer func() { s.depths[name]-- }()
	var out strings.Builder
	err := s.root.ExecuteTemplate(&out, name, data)
	return out.String(), err
}

func (s templateSet) tpl(text string, data any) (string, error) {
	if !strings.Contains(text, "{{") {
		return withoutNoValue(text), nil
	}
	parsed, err := tplTrees.Get(text, treeSize(len(text)), func() (trees, error) { return parseTemplate(tplName, text) })
	if err != nil {
		return "", err
	}
	if len(parsed) > 1 {
		// What the text defines is seen only while it runs.
		root, err := s.root.Clone()
		if err != nil {
			return "", err
		}
		s = s.on(root.Option("missingkey=zero"))
		defined := maps.Clone(parsed)
		delete(defined, tplName)
		s.add(defined)
	}
	t := s.root.New(tplName)
	t.Tree = parsed[tplName]
	var out strings.Builder
	err = t.Execute(&out, data)
	return withoutNoValue(out.String()), err
}

// file returns what one of the chart's files writes. The chart's own refusal is worded as Helm words it.
func (s templateSet) file(f templateFile, scope map[string]any) (string, error) {
	var out strings.Builder
	// A large file is mostly plain text, which would be copied at each growth.
	out.Grow(len(f.text) + len(f.text)/64)
	err := s.root.ExecuteTemplate(&out, f.name, scope)
	if refused, ok := errors.AsType[refusal](err); ok {
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "template: "), ": ")
		return "", fmt.Errorf("execution error at (%s): %w", place, refused)
	}
	return withoutNoValue(out.String()), err
}

func withoutNoValue(text string) string { return strings.ReplaceAll(text, "<no value>", "") }
