package explore

import (
	"hash/maphash"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// An outline only chooses what to try, and in which order. No finding rests on it: each is shown by rendering.

// outline is a chart's templates as a list of statements.
type outline struct {
	*history.Inputs
	statements []*statement
	// reads counts the statements that name each key, and keys lists those keys.
	reads map[string]int
	keys  []object.Path
}

// statement is an action or a piece of text.
type statement struct {
	// print is equal for statements of two releases that are the same and stand in the same place.
	print uint64
	// define is the named template that holds it, and calls are those that it calls.
	define string
	calls  []string
	reads  []object.Path
	under  *condition
	// testsKind marks a statement that asks for a value's type.
	testsKind bool
}

// condition is an if, with or range around a statement.
type condition struct {
	outer *condition
	print uint64
	reads []object.Path
	// needs are settings that meet it. True and false also stand for any value that is set or empty.
	needs []setting
}

// conditions lists those around a statement, from the inside out.
func (s *statement) conditions() (all []*condition) {
	for c := s.under; c != nil; c = c.outer {
		all = append(all, c)
	}
	return all
}

var printSeed = maphash.MakeSeed()

func printOf(earlier uint64, text string) uint64 { return earlier*31 + maphash.String(printSeed, text) }

func outlineOf(in *history.Inputs) *outline {
	o := &outline{Inputs: in, reads: map[string]int{}}
	texts := slices.Clone(in.Texts)
	for _, leaf := range leavesOf(in.Defaults) {
		if text, _ := leaf.value.(string); strings.Contains(text, "{{") {
			texts = append(texts, history.Text{File: "values.yaml", Name: keyID(leaf.key), Data: []byte(text)})
		}
	}
	for _, text := range texts {
		o.add(text)
	}
	return o
}

// add takes any file, since tpl can make a template of it.
func (o *outline) add(text history.Text) {
	top := &condition{print: printOf(0, keyID(text.Scope)+text.Name), reads: text.Conditions}
	for _, key := range text.Conditions {
		top.needs, top.print = append(top.needs, setting{key, true}), printOf(top.print, keyID(key))
	}
	r := &reader{outline: o, text: text}
	r.note(&statement{print: top.print, reads: text.Conditions})
	tree, trees := parse.New(text.Name), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(string(text.Data), "", "", trees); err != nil {
		r.note(&statement{print: top.print + maphash.Bytes(printSeed, text.Data), under: top})
		return
	}
	for _, define := range slices.Sorted(maps.Keys(trees)) {
		r.define, r.variables, r.previous = define, map[string]reference{}, 0
		r.list(trees[define].Root, nil, top)
	}
}

// readsKey reports whether a template names the key, or something above or below it.
func (o *outline) readsKey(key object.Path) bool { return overlapsAny(o.keys, key) }

// unbuiltFolder returns a folder of templates that holds only a placeholder, as it is filled when the chart is packaged; "" if there is none.
func (o *outline) unbuiltFolder() string {
	filled := map[string]bool{}
	for _, text := range o.Texts {
		if name := path.Base(text.File); strings.HasPrefix(text.File, "templates/") {
			filled[path.Dir(text.File)] = filled[path.Dir(text.File)] || name[0] != '.' && path.Ext(name) != ".md"
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(filled)) {
		if !filled[folder] && folder != "templates" {
			return folder
		}
	}
	return ""
}

// reference is what an expression stands for.
type reference struct {
	// key is set if it is just that key.
	key object.Path
	// reads are the keys that it is made of.
	reads []object.Path
}

func keyReference(key object.Path) reference { return reference{key, []object.Path{key}} }

// reader outlines one file.
type reader struct {
	outline   *outline
	text      history.Text
	define    string
	variables map[string]reference
	// previous makes a statement that has moved differ.
	previous uint64
	// current is the statement that is being read.
	current *statement
}

func (r *reader) note(s *statement) {
	s.define = r.define
	r.outline.statements = append(r.outline.statements, s)
	for _, key := range s.reads {
		id := keyID(key)
		if r.outline.reads[id] == 0 {
			r.outline.keys = append(r.outline.keys, key)
		}
		r.outline.reads[id]++
	}
}

func (r *reader) begin(text string, under *condition) *statement {
	own := printOf(0, text)
	r.current = &statement{print: printOf(under.print, r.define) + own + 7*r.previous, under: under}
	r.previous = own
	return r.current
}

// list reads nodes, in which the dot is a key, or nil if that is not known.
func (r *reader) list(nodes *parse.ListNode, dot object.Path, under *condition) {
	if nodes == nil {
		return
	}
	for _, node := range nodes.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			r.note(r.begin(string(node.Text), under))
		case *parse.ActionNode:
			s := r.begin(node.String(), under)
			// A variable that only names a key reads nothing yet.
			if value := r.pipe(node.Pipe, dot); len(node.Pipe.Decl) == 0 || value.key == nil {
				s.reads = value.reads
			}
			r.note(s)
		case *parse.TemplateNode:
			s := r.begin(node.String(), under)
			s.reads, s.calls = r.pipe(node.Pipe, dot).reads, append(s.calls, node.Name)
			r.note(s)
		case *parse.IfNode:
			r.branch(&node.BranchNode, dot, under)
		case *parse.WithNode:
			r.branch(&node.BranchNode, dot, under)
		case *parse.RangeNode:
			r.branch(&node.BranchNode, dot, under)
		}
	}
}

func (r *reader) branch(node *parse.BranchNode, dot object.Path, under *condition) {
	text := node.Pipe.String()
	s, value := r.begin(text, under), r.pipe(node.Pipe, dot)
	s.reads = value.reads
	r.note(s)
	inner := dot
	switch node.NodeType {
	case parse.NodeWith:
		inner = value.key
	case parse.NodeRange:
		inner = nil
		for _, variable := range node.Pipe.Decl {
			r.variables[variable.Ident[0]] = reference{reads: value.reads}
		}
	}
	then := &condition{under, printOf(under.print, text), value.reads, r.needs(node.Pipe, dot, true)}
	otherwise := &condition{under, printOf(then.print, "else"), value.reads, r.needs(node.Pipe, dot, false)}
	r.list(node.List, inner, then)
	r.list(node.ElseList, dot, otherwise)
}

func (r *reader) pipe(pipe *parse.PipeNode, dot object.Path) (value reference) {
	if pipe == nil {
		return value
	}
	for i, command := range pipe.Cmds {
		next := r.command(command, dot)
		if i == 0 {
			value = next
		} else if function(command) != "default" || len(next.reads) > 0 {
			value = reference{reads: slices.Concat(value.reads, next.reads)}
		}
	}
	for _, variable := range pipe.Decl {
		if pipe.IsAssign {
			value = reference{reads: slices.Concat(r.variables[variable.Ident[0]].reads, value.reads)}
		}
		// Without this, variables that build on each other would double the list each time.
		value.reads = slices.CompactFunc(slices.SortedFunc(slices.Values(value.reads), slices.Compare), slices.Equal)
		r.variables[variable.Ident[0]] = value
	}
	return value
}

func function(command *parse.CommandNode) string {
	if name, ok := command.Args[0].(*parse.IdentifierNode); ok {
		return name.Ident
	}
	return ""
}

func (r *reader) command(command *parse.CommandNode, dot object.Path) (value reference) {
	if len(command.Args) == 1 {
		return r.operand(command.Args[0], dot)
	}
	var names []string
	for _, arg := range command.Args[1:] {
		if name, ok := arg.(*parse.StringNode); ok {
			names = append(names, name.Text)
		}
	}
	switch function(command) {
	case "index", "get", "hasKey":
		if first := r.operand(command.Args[1], dot); first.key != nil && len(names) == len(command.Args)-2 {
			return keyReference(r.child(first.key, names))
		}
	case "include":
		r.current.calls = append(r.current.calls, names...)
	case "kindIs", "kindOf", "typeIs", "typeOf":
		r.current.testsKind = true
	}
	for _, arg := range command.Args {
		value.reads = append(value.reads, r.operand(arg, dot).reads...)
	}
	return value
}

func (r *reader) operand(node parse.Node, dot object.Path) reference {
	switch node := node.(type) {
	case *parse.DotNode:
		if dot != nil {
			return keyReference(dot)
		}
	case *parse.FieldNode:
		return r.field(reference{key: dot}, node.Ident)
	case *parse.VariableNode:
		return r.field(r.variables[node.Ident[0]], node.Ident[1:])
	case *parse.ChainNode:
		return r.field(r.operand(node.Node, dot), node.Field)
	case *parse.PipeNode:
		return r.pipe(node, dot)
	}
	return reference{}
}

// field takes any Values for the chart's, as helpers get them in many ways: .context.Values, $root.Values.
func (r *reader) field(of reference, names []string) reference {
	if i := slices.Index(names, "Values"); i >= 0 {
		return keyReference(r.child(r.text.Scope, names[i+1:]))
	}
	if of.key != nil {
		return keyReference(r.child(of.key, names))
	}
	return of
}

// child never returns nil, which would be no key.
func (r *reader) child(key object.Path, names []string) object.Path {
	if len(key) == len(r.text.Scope) && len(names) > 0 && names[0] == "global" {
		key = nil
	}
	return append(append(object.Path{}, key...), names...)
}

// needs returns settings under which an expression is true, or false.
func (r *reader) needs(node parse.Node, dot object.Path, want bool) (settings []setting) {
	pipe, isPipe := node.(*parse.PipeNode)
	if key := r.operand(node, dot).key; len(key) > 0 {
		return []setting{{key, want}}
	}
	if !isPipe || len(pipe.Cmds) != 1 {
		return nil
	}
	switch name, args := function(pipe.Cmds[0]), pipe.Cmds[0].Args[1:]; {
	case name == "":
		return r.needs(pipe.Cmds[0].Args[0], dot, want)
	case len(args) == 0:
	case name == "not" || name == "empty":
		return r.needs(args[0], dot, !want)
	case name == "and" || name == "or":
		for _, arg := range args {
			if all := want == (name == "and"); all || settings == nil {
				settings = append(settings, r.needs(arg, dot, want)...)
			}
		}
	case len(args) == 2 && (name == "eq" && want || name == "ne" && !want):
		for i, arg := range args {
			if value, ok := literal(arg); ok {
				if keys := r.operand(args[1-i], dot).reads; len(keys) == 1 && len(keys[0]) > 0 {
					return []setting{{keys[0], value}}
				}
			}
		}
	}
	return settings
}

func literal(node parse.Node) (value any, ok bool) {
	switch node := node.(type) {
	case *parse.BoolNode:
		return node.True, true
	case *parse.StringNode:
		if node.Text == "true" || node.Text == "false" {
			return node.Text == "true", true
		}
		return node.Text, true
	}
	return nil, false
}
