package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// UTF8 returns text without its byte order mark, decoded if the mark says UTF-16.
func UTF8(data []byte) []byte {
	if len(data) == 0 || data[0] < 0xEF {
		return data
	}
	// The decoders replace what they cannot read, and never fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	return text
}

// Documents is Nodes for a whole file in any encoding. The name labels errors.
func Documents(name string, data []byte) ([]*yaml.Node, error) {
	roots, err := Nodes(UTF8(data))
	return roots, InFile(name, err)
}

// Check reports a file that is not YAML or JSON within the limits, before a library that has none reads it.
func Check(name string, data []byte) error {
	var c converter
	return InFile(name, eachPiece(UTF8(data), func(_ piece, roots []*yaml.Node) error {
		for _, root := range roots {
			if _, err := c.value(root, 0); err != nil {
				return err
			}
		}
		return nil
	}))
}

// Nodes parses UTF-8 text, YAML or a stream of JSON values, into the root node
// of each document. A syntax error is an *Error without a file name.
func Nodes(data []byte) ([]*yaml.Node, error) {
	var all []*yaml.Node
	err := eachPiece(data, func(_ piece, roots []*yaml.Node) error {
		all = append(all, roots...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

func parseNodes(data []byte) ([]*yaml.Node, error) {
	if trimmed := bytes.TrimSpace(data); len(trimmed) == 0 || trimmed[0] != '{' {
		return yamlNodes(data)
	}
	roots, jsonErr := jsonNodes(data)
	if jsonErr == nil {
		return roots, nil
	}
	if roots, err := yamlNodes(data); err == nil {
		return roots, nil
	}
	return nil, jsonErr
}

func yamlNodes(data []byte) ([]*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var roots []*yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			if roots, ok := lenientNodes(data); ok {
				return roots, nil
			}
			return nil, syntaxError(data, err)
		}
		roots = append(roots, document.Content...)
	}
}

func syntaxError(data []byte, err error) error {
	var load *yaml.LoadError
	if !errors.As(err, &load) {
		return errorAt(0, "invalid YAML: %v", err)
	}
	line, cause := load.Mark.Line, load.Message
	if strings.Contains(cause, "exceeded max depth") {
		return TooDeep(line)
	}
	if strings.HasPrefix(cause, "unknown anchor") {
		// The parser quotes the name, which may be a password that starts with *.
		return errorAt(line, "invalid YAML: an alias names no anchor; if the value starts with *, put it in quotes")
	}
	if load.Stage == yaml.ReaderStage {
		line, cause = 1+bytes.Count(data[:min(load.Mark.Index, len(data))], []byte("\n")), cause+"; save the file as UTF-8"
	}
	if load.ContextMsg != "" && load.ContextMark.Line != line {
		cause += fmt.Sprintf(" (%s that starts on line %d)", load.ContextMsg, load.ContextMark.Line)
	}
	return errorAt(line, "invalid YAML: %s", cause)
}

// jsonParser exists because a YAML parser refuses some valid JSON: surrogate
// pairs, long keys, and several values in a row.
type jsonParser struct {
	*json.Decoder
	data         []byte
	offset, line int
}

func jsonNodes(data []byte) ([]*yaml.Node, error) {
	p := jsonParser{Decoder: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	p.UseNumber()
	var roots []*yaml.Node
	for len(bytes.TrimSpace(data[p.InputOffset():])) > 0 {
		root, err := p.node(0)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	return roots, nil
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.Token()
	end := int(p.InputOffset())
	if err != nil {
		end = len(p.data) - len(bytes.TrimLeft(p.data[end:], " \t\r\n"))
	}
	p.line += bytes.Count(p.data[p.offset:end], []byte("\n"))
	p.offset = end
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, errorAt(p.line, "invalid JSON: %v", err)
	}
	return token, nil
}

func (p *jsonParser) node(depth int) (*yaml.Node, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	if depth > MaxDepth {
		return nil, TooDeep(p.line)
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Delim:
		node.Kind, node.Style = yaml.SequenceNode, yaml.FlowStyle
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for p.More() {
			child, err := p.node(depth + 1)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = p.token()
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}
