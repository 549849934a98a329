package edit

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// source finds where nodes lie in the text. The parser tells only where they start.
type source struct {
	text []byte
	// masked is the text as the parser saw it.
	masked []byte
	// lines are the offsets at which lines start.
	lines   []int
	newline string
}

func newSource(text []byte) source {
	s := source{text: text, masked: mask(text), lines: []int{0}, newline: "\n"}
	for i, c := range text {
		if c == '\n' || c == '\r' && !bytes.HasPrefix(text[i:], []byte("\r\n")) {
			s.lines = append(s.lines, i+1)
		}
	}
	if bytes.Contains(text, []byte("\r\n")) {
		s.newline = "\r\n"
	} else if bytes.ContainsRune(text, '\r') {
		s.newline = "\r"
	}
	return s
}

func (s source) start(node *yaml.Node) int {
	line := node.Line - 1 - preambleLines
	if line < 0 || line >= len(s.lines) {
		return len(s.text)
	}
	offset := s.lines[line]
	for range node.Column - 1 {
		_, size := utf8.DecodeRune(s.text[offset:])
		offset += size
	}
	return offset
}

func (s source) end(node *yaml.Node) int {
	start := s.start(node)
	switch {
	case node.Kind == yaml.AliasNode:
		return s.after(start, node.Value)
	case isBlock(node):
		return s.end(node.Content[len(node.Content)-1])
	case node.Kind != yaml.ScalarNode:
		if len(node.Content) > 0 {
			start = s.end(node.Content[len(node.Content)-1])
		}
		return s.afterBracket(start)
	case node.Style&yaml.DoubleQuotedStyle != 0:
		return s.afterQuote(s.after(start, `"`), '"', `\`)
	case node.Style&yaml.SingleQuotedStyle != 0:
		return s.afterQuote(s.after(start, `'`), '\'', `''`)
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		start = s.lineEnd(start)
	}
	// Unquoted text has no escapes, so its words appear as they are, but for masked placeholders.
	for word := range strings.FieldsSeq(node.Value) {
		start = s.after(start, word)
	}
	return start
}

// after returns the offset behind the next occurrence of text.
func (s source) after(offset int, text string) int {
	if i := bytes.Index(s.masked[offset:], []byte(text)); i >= 0 {
		return offset + i + len(text)
	}
	return len(s.text)
}

// afterQuote skips to the closing quote. An escape starts a pair of bytes that closes nothing.
func (s source) afterQuote(offset int, quote byte, escape string) int {
	for ; offset < len(s.text); offset++ {
		if bytes.HasPrefix(s.text[offset:], []byte(escape)) {
			offset++
		} else if s.text[offset] == quote {
			return offset + 1
		}
	}
	return len(s.text)
}

func (s source) afterBracket(offset int) int {
	for ; offset < len(s.text); offset++ {
		switch s.text[offset] {
		case '#':
			offset = s.lineEnd(offset)
		case '}', ']':
			return offset + 1
		}
	}
	return len(s.text)
}

func (s source) lineEnd(offset int) int {
	if i := bytes.IndexAny(s.text[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(s.text)
}

// indentOf returns the white space that starts the line at offset.
func (s source) indentOf(offset int) string {
	line := s.text[bytes.LastIndexAny(s.text[:offset], "\r\n")+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}
