package chart

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template/parse"
	"unicode"
)

// A mark is a number for a template, and a line, between two characters from Unicode's private area.
const markStart, markEnd = "\uE000", "\uE001"

func markOf(name string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(name))), 10)
}

// markDepth is how much of a template is rewritten so that its output says which line wrote it.
type markDepth int

const (
	noMarks markDepth = iota
	shallowMarks
	// deepMarks are also in the YAML of named templates, such as those of _helpers.tpl.
	// They can upset a chart that computes with their text.
	deepMarks
)

// marking is the marks of a run that traces one template.
type marking struct {
	depth  markDepth
	traced string
}

// of spares the large files that define nothing, such as CRDs, unless they are the one that is traced.
func (m marking) of(name string, text []byte) markDepth {
	const large = 16 << 10
	if m.depth == noMarks || len(text) > large && name != m.traced && !isPartial(name) && !bytes.Contains(text, []byte("define \"")) {
		return noMarks
	}
	return m.depth
}

// spot is a place in a template's source that writes output.
type spot struct {
	offset   int
	isAction bool
}

var yamlKeyPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*(- )?[\w./"-]+:(\s|$)`) })

func (m markDepth) apply(name string, text []byte) string {
	source, file := string(text), markOf(name)
	if m == noMarks {
		return source
	}
	var b strings.Builder
	done, line := 0, 1
	for _, s := range m.spots(source) {
		b.WriteString(source[done:s.offset])
		line += strings.Count(source[done:s.offset], "\n")
		done = s.offset
		mark := markStart + file + "_" + strconv.Itoa(line) + markEnd
		// The mark takes over the action's trimming of the text before it.
		if s.isAction && trimsLeft(source[s.offset:]) {
			mark = `{{- "` + mark + `"}}`
		}
		b.WriteString(mark)
	}
	b.WriteString(source[done:])
	return b.String()
}

func trimsLeft(action string) bool {
	return len(action) > 3 && action[2] == '-' && unicode.IsSpace(rune(action[3]))
}

func (m markDepth) spots(source string) []spot {
	const top = markStart
	tree, trees := parse.New(top), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(source, "", "", trees); err != nil {
		return nil
	}
	var spots []spot
	for name, t := range trees {
		var found []spot
		isYAML := false
		visitOutput(t.Root, func(node parse.Node) {
			found = append(found, spotsOf(node, source)...)
			if text, ok := node.(*parse.TextNode); ok && !isYAML {
				isYAML = yamlKeyPattern().Match(text.Text)
			}
		})
		if name == top || m == deepMarks && isYAML {
			spots = append(spots, found...)
		}
	}
	slices.SortFunc(spots, func(a, b spot) int { return cmp.Compare(a.offset, b.offset) })
	return spots
}

// spotsOf lists where an action opens, or the first visible character of each line of text.
func spotsOf(node parse.Node, source string) []spot {
	offset := int(node.Position())
	text, isText := node.(*parse.TextNode)
	if !isText {
		return []spot{{max(strings.LastIndex(source[:offset], "{{"), 0), true}}
	}
	var spots []spot
	for line := range strings.Lines(string(text.Text)) {
		if visible := strings.TrimLeftFunc(line, unicode.IsSpace); visible != "" {
			spots = append(spots, spot{offset: offset + len(line) - len(visible)})
		}
		offset += len(line)
	}
	return spots
}

// visitOutput visits the nodes that write something.
func visitOutput(list *parse.ListNode, visit func(parse.Node)) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.TextNode, *parse.TemplateNode:
			visit(node)
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 {
				visit(node)
			}
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		visitOutput(branch.List, visit)
		visitOutput(branch.ElseList, visit)
	}
}
