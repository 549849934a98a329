package dump

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// batchSize is how much of a list is parsed at once. A syntax tree is some thirty times its text.
const batchSize = 512 << 10

// yamlParser cuts a stream into documents, and a long list into batches of items,
// by their indentation: a YAML parser can only return a document whole.
type yamlParser struct {
	sink *sink
	// text is the document so far, less the batches already parsed.
	text []byte
	// line counts the lines read; firstLine is the document's.
	line, firstLine int
	// cutLines is how many lines of items were taken out of text, at itemsAt.
	cutLines int
	// itemsAt is the offset in text after the line "items:", 0 before it; itemsLine is the line there.
	itemsAt, itemsLine int
	// indent is that of the items' dashes: -1 before the first, outside after the last.
	indent int
	// keys finds where the next object begins if no dashes say so.
	keys topKeys
}

// topKeys follows a document's outermost keys. Outputs of kubectl that were appended to one
// file have no dashes between them, and read as one map the last would replace the others.
type topKeys struct {
	hasVersion, pastVersion bool
	// restart is the offset at which the keys, which kubectl sorts, last began again.
	restart int
}

// beginsAnother takes a line at an offset, and reports whether it is the second apiVersion.
func (k *topKeys) beginsAnother(line []byte, offset int) bool {
	if len(line) == 0 || line[0] < 'a' || line[0] > 'z' {
		return false
	}
	key, _, _ := bytes.Cut(line, []byte(":"))
	order := bytes.Compare(key, []byte("apiVersion"))
	if order <= 0 && k.pastVersion {
		k.restart = offset
	}
	another := order == 0 && k.hasVersion && k.restart > 0
	if order == 0 && !another {
		k.hasVersion, k.restart = true, 0
	}
	k.pastVersion = order > 0
	return another
}

const outside = -2

func parseYAML(content *text, s *sink) error {
	p := yamlParser{sink: s, firstLine: 1, indent: outside}
	for {
		start := len(p.text)
		var err error
		p.text, err = content.appendLine(p.text)
		if errors.Is(err, io.EOF) {
			return p.endDocument(start)
		} else if err != nil {
			return err
		}
		p.line++
		if err := p.tookLine(start); err != nil {
			return err
		}
	}
}

func (p *yamlParser) tookLine(start int) error {
	line := bytes.TrimRight(p.text[start:], " \t\r\n")
	body := bytes.TrimLeft(line, " ")
	indent := len(line) - len(body)
	switch {
	case startsWith(line, "---") && !bytes.HasPrefix(p.text, []byte("%")):
		return p.endDocument(start)
	case p.keys.beginsAnother(line, start):
		err := p.endDocument(p.keys.restart)
		p.keys.hasVersion = true
		return err
	case string(line) == "items:" && p.itemsAt == 0:
		p.itemsAt, p.itemsLine, p.indent = len(p.text), p.line+1, -1
	case p.indent == outside, len(body) == 0, body[0] == '#', p.indent >= 0 && indent > p.indent:
	case !startsWith(body, "-") || indent < p.indent:
		p.indent = outside
	case p.indent >= 0 && start-p.itemsAt >= batchSize:
		return p.cutBatch(start)
	default:
		p.indent = indent
	}
	if len(p.text) > manifest.MaxFileSize {
		return errorAt(p.firstLine, "one object is larger than the limit of %d MiB", manifest.MaxFileSize>>20)
	}
	return nil
}

func startsWith(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || rest[0] == ' ')
}

// cutBatch parses the items before end and takes them out of the text.
func (p *yamlParser) cutBatch(end int) error {
	before := p.itemsLine + p.cutLines - 1
	fileLine := func(line int) int { return before + line }
	roots, err := manifest.Nodes(p.text[p.itemsAt:end])
	if err != nil {
		return moved(err, fileLine)
	}
	// The list's kind is of use only if it came first.
	var head object.Object
	if heads, err := manifest.Nodes(p.text[:p.itemsAt]); err == nil && len(heads) > 0 {
		v, _, _ := manifest.Value(heads[0])
		head, _ = v.(map[string]any)
	}
	if err := p.items(head, roots[0], fileLine); err != nil {
		return err
	}
	p.cutLines = p.line - p.itemsLine
	p.text = append(p.text[:p.itemsAt], p.text[end:]...)
	return nil
}

func (p *yamlParser) items(head object.Object, list *yaml.Node, fileLine func(int) int) error {
	v, _, err := manifest.Value(list)
	if err != nil {
		return moved(err, fileLine)
	}
	items, _ := v.([]any)
	for i, item := range items {
		// Each use of an alias is a copy of its own, so the sink may change it.
		if err := p.sink.item(head, item, fileLine(list.Content[i].Line)); err != nil {
			return err
		}
	}
	return nil
}

// endDocument parses the text before end, and starts the next document with the rest.
func (p *yamlParser) endDocument(end int) error {
	fileLine := func(line int) int {
		line += p.firstLine - 1
		if line >= p.itemsLine {
			line += p.cutLines
		}
		return line
	}
	roots, err := manifest.Nodes(p.text[:end])
	if err != nil {
		return moved(err, fileLine)
	}
	for _, root := range roots {
		if err := p.document(root, fileLine); err != nil {
			return err
		}
	}
	rest := append(p.text[:0], p.text[end:]...)
	*p = yamlParser{sink: p.sink, text: rest, line: p.line, firstLine: p.line + 1 - bytes.Count(rest, []byte("\n")), indent: outside}
	return nil
}

// document takes a list's items out first, so that each has its own line.
func (p *yamlParser) document(root *yaml.Node, fileLine func(int) int) error {
	v, _, err := manifest.Value(root)
	if err != nil {
		return moved(err, fileLine)
	}
	m, _ := v.(map[string]any)
	list := object.Object(m)
	for i := 0; root.Kind == yaml.MappingNode && i+1 < len(root.Content); i += 2 {
		items := root.Content[i+1]
		if root.Content[i].Value != "items" || len(items.Content) != len(list.List("items")) || !isList(list) {
			continue
		}
		for j, item := range list.List("items") {
			if err := p.sink.item(list, item, fileLine(items.Content[j].Line)); err != nil {
				return err
			}
		}
		list["items"] = nil
	}
	return p.sink.value(v, fileLine(root.Line))
}

// moved gives an error in a piece of the file its line in the whole.
func moved(err error, fileLine func(int) int) error {
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		// The context's line, if the cause names one, is the piece's too.
		cause := fault.Cause
		if fileLine(fault.Line) != fault.Line {
			cause, _, _ = strings.Cut(cause, " (while ")
		}
		return errorAt(fileLine(max(fault.Line, 1)), "%s", cause)
	}
	return err
}
