package chart

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// A running Go template can be stopped only by a function that it calls.
// This file puts calls to the guard wherever a template can repeat or grow.

var sprigFuncs = sync.OnceValue(sprig.TxtFuncMap)

// funcs adds those that withSteps calls, and checked forms of those that can fill the memory in a few calls.
func (g *guard) funcs(others template.FuncMap) template.FuncMap {
	step := func() string {
		g.steps++
		g.require(g.steps <= maxSteps, &errSteps)
		return ""
	}
	// Sizes are floats so that a product cannot overflow.
	fits := func(size, count, each int) {
		g.require(float64(size)+float64(count)*float64(each) <= maxText, &errText)
	}
	checked := func(text string) string { fits(len(text), 0, 0); return text }
	counts := func(from, to, by int) {
		g.require(by == 0 || math.Abs((float64(to)-float64(from))/float64(by)) <= maxSteps, &errSteps)
	}
	original := sprigFuncs()
	indent := func(spaces int, text string) string {
		fits(len(text), strings.Count(text, "\n")+1, spaces)
		return original["indent"].(func(int, string) string)(spaces, text)
	}
	funcs := template.FuncMap{
		"_step": step,
		"_tpl":  func(text string) string { return step() + addSteps(text) },
		"_enter": func(name string) string {
			g.depth++
			if g.depth == 1 {
				g.template.Store(&name)
			}
			return step()
		},
		"_leave": func() string { g.depth--; g.require(true, nil); return "" },

		"print":   func(args ...any) string { return checked(fmt.Sprint(args...)) },
		"printf":  func(format string, args ...any) string { return checked(fmt.Sprintf(format, args...)) },
		"cat":     func(args ...any) string { return checked(original["cat"].(func(...any) string)(args...)) },
		"indent":  indent,
		"nindent": func(spaces int, text string) string { return "\n" + indent(spaces, text) },
		"repeat":  func(count int, text string) string { fits(0, count, len(text)); return strings.Repeat(text, count) },
		"replace": func(from, to, text string) string {
			fits(len(text), strings.Count(text, from), len(to)-len(from))
			return strings.ReplaceAll(text, from, to)
		},
		"until": func(count int) []int { counts(0, count, 1); return original["until"].(func(int) []int)(count) },
		"untilStep": func(from, to, by int) []int {
			counts(from, to, by)
			return original["untilStep"].(func(int, int, int) []int)(from, to, by)
		},
		"seq": func(args ...int) string {
			switch len(args) {
			case 1:
				counts(1, args[0], 1)
			case 2:
				counts(args[0], args[1], 1)
			case 3:
				counts(args[0], args[2], args[1])
			}
			return original["seq"].(func(...int) string)(args...)
		},
	}
	maps.Copy(funcs, others)
	return funcs
}

// withSteps returns a template that renders the same, and tells the guard which file is running.
func withSteps(name, text string) string {
	if isPartial(name) {
		return addSteps(text)
	}
	return "{{_enter " + strconv.Quote(name) + "}}" + addSteps(text) + "{{_leave}}"
}

// addSteps adds a step to each round of a range, and to each named template that calls another and so may recur.
// The text that tpl is given gets its own as it runs.
// Package parse cannot do this: it keeps no position at which an action or an argument ends.
func addSteps(text string) string {
	// This goes before an action's end, so that any trimming of the space after it still happens.
	const step = "}}{{_step"
	var additions []addition
	// defined is the end of the define action, while inside one that has no step yet.
	defined, depth := 0, 0
	for i := 0; ; {
		open := strings.Index(text[i:], "{{")
		if open < 0 {
			break
		}
		keyword := ""
		for i += open + 2; i < len(text) && !endsAction(text[i:]); {
			end := tokenEnd(text, i)
			switch word := text[i:end]; word {
			case "if", "with", "range", "block", "define", "else", "end":
				keyword = cmp.Or(keyword, word)
			case "include", "template":
				if defined > 0 {
					additions, defined = append(additions, addition{defined, step}), 0
				}
			case "tpl":
				additions = append(additions, addition{end, " (_tpl"}, addition{argumentEnd(text, end), ")"})
			}
			i = end
		}
		switch keyword {
		case "if", "with", "block":
			depth++
		case "range":
			additions, depth = append(additions, addition{i, step}), depth+1
		case "define":
			defined, depth = i, depth+1
		case "end":
			if depth--; depth == 0 {
				defined = 0
			}
		}
	}
	return insertAll(text, additions)
}

type addition struct {
	at   int
	text string
}

func insertAll(text string, additions []addition) string {
	slices.SortStableFunc(additions, func(a, b addition) int { return cmp.Compare(a.at, b.at) })
	var out strings.Builder
	copied := 0
	for _, a := range additions {
		out.WriteString(text[copied:a.at])
		out.WriteString(a.text)
		copied = a.at
	}
	return out.String() + text[copied:]
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func endsAction(rest string) bool {
	return strings.HasPrefix(rest, "}}") || isSpace(rest[0]) && strings.HasPrefix(rest[1:], "-}}")
}

// argumentEnd returns the end of the first argument after i.
func argumentEnd(text string, i int) int {
	for i < len(text) && isSpace(text[i]) {
		i++
	}
	for depth := 0; i < len(text) && !endsAction(text[i:]); i = tokenEnd(text, i) {
		switch c := text[i]; {
		case depth == 0 && (isSpace(c) || c == ')' || c == '|'):
			return i
		case c == '(':
			depth++
		case c == ')':
			depth--
		}
	}
	return i
}

// tokenEnd returns the end of the literal, comment, name or single character that starts at i.
func tokenEnd(text string, i int) int {
	inName := func(c byte) bool {
		return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || c == '_' || c == '.' || c == '$' || c >= 0x80
	}
	end := i + 1
	switch c := text[i]; {
	case c == '"' || c == '\'' || c == '`':
		for ; end < len(text) && text[end] != c; end++ {
			if text[end] == '\\' && c != '`' {
				end++
			}
		}
		end++
	case strings.HasPrefix(text[i:], "/*"):
		comment, _, _ := strings.Cut(text[i+2:], "*/")
		end = i + len(comment) + 4
	case inName(c):
		for end < len(text) && inName(text[end]) {
			end++
		}
	}
	return min(end, len(text))
}
