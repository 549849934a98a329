package manifest

import (
	"bytes"
	"sync"
	"weak"

	"go.yaml.in/yaml/v4"
)

// pieceSize is where a file is cut at its next document. A syntax tree is some fifty times its text.
const pieceSize = 1 << 20

// piece is one or more whole documents of a file.
type piece struct {
	text        []byte
	linesBefore int
}

// cut divides a file into pieces to parse one by one. A parser returns a document only
// whole, so one with too many entries is refused here, by a count of its punctuation.
func cut(data []byte) ([]piece, error) {
	if len(data) <= maxDocumentEntries {
		return []piece{{text: data}}, nil
	}
	var pieces []piece
	var start, linesBefore, offset, lines, inDocument, inFile int
	documentLine, afterDirective := 1, false
	isJSON := bytes.HasPrefix(bytes.TrimSpace(data), []byte("{"))
	for line := range bytes.Lines(data) {
		// In JSON only the values at the top follow each other without a comma.
		nextValue := isJSON && line[0] == '{' && bytes.HasSuffix(bytes.TrimRight(data[:offset], " \t\r\n"), []byte("}"))
		if nextValue || startsDocument(line) {
			if offset-start >= pieceSize && !afterDirective {
				pieces = append(pieces, piece{data[start:offset], linesBefore})
				start, linesBefore = offset, lines
			}
			documentLine, inDocument, afterDirective = lines+1, 0, false
		}
		n := countEntries(line)
		offset, lines, inDocument, inFile = offset+len(line), lines+1, inDocument+n, inFile+n
		afterDirective = afterDirective || line[0] == '%'
		switch {
		case inDocument > maxDocumentEntries:
			return nil, limitAt(documentLine, "more keys and list items than the limit of 500,000 per document; write each object as a document of its own, with --- between them")
		case inFile > maxFileEntries:
			return nil, limitAt(0, "more keys and list items than the limit of 5,000,000 per file; split it")
		}
	}
	return append(pieces, piece{data[start:], linesBefore}), nil
}

// countEntries counts the marks of which each key and list item needs one, even those in strings.
func countEntries(line []byte) int {
	n := 0
	for i, c := range line {
		switch c {
		case ',', '[', '{':
			n++
		case ':', '-', '?':
			// Some of YAML's line breaks lie outside ASCII.
			if i+1 == len(line) || line[i+1] <= ' ' || line[i+1] >= 0x80 {
				n++
			}
		}
	}
	return n
}

// nodes returns the root of each document, with the lines that it has in the file.
func (p piece) nodes() ([]*yaml.Node, error) {
	roots, err := parseNodes(p.text)
	if p.linesBefore == 0 {
		return roots, err
	}
	if err != nil {
		// A message may name several lines.
		return parseNodes(append(bytes.Repeat([]byte("\n"), p.linesBefore), p.text...))
	}
	moveDown(roots, p.linesBefore)
	return roots, nil
}

func moveDown(nodes []*yaml.Node, lines int) {
	for _, node := range nodes {
		node.Line += lines
		moveDown(node.Content, lines)
	}
}

// eachPiece parses a file, and holds the syntax trees of only one piece at a time.
func eachPiece(data []byte, visit func(piece, []*yaml.Node) error) error {
	pieces, err := cut(data)
	if err != nil {
		return err
	}
	for _, p := range pieces {
		roots, err := p.nodes()
		if err != nil {
			return err
		}
		if err := visit(p, roots); err != nil {
			return err
		}
	}
	return nil
}

func startsDocument(line []byte) bool {
	return bytes.HasPrefix(line, []byte("---")) && (len(line) == 3 || line[3] <= ' ')
}

// syntax is the syntax trees of a piece. They are many times the size of their text, so
// they are dropped after parsing, and built again for the few pieces that a finding points into.
type syntax struct {
	parts       [][]byte
	linesBefore int

	mutex sync.Mutex
	// stream keeps the tree until the next collection, as findings come in runs.
	stream weak.Pointer[yaml.Node]
}

func newSyntax(linesBefore int, parts ...[]byte) *syntax {
	return &syntax{parts: parts, linesBefore: linesBefore}
}

func (s *syntax) below(lines int) *syntax { return newSyntax(s.linesBefore+lines, s.parts...) }

func (s *syntax) at(index int) *yaml.Node {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	stream := s.stream.Value()
	if stream == nil {
		// The text has been parsed before.
		nodes, _ := piece{bytes.Join(s.parts, nil), s.linesBefore}.nodes()
		stream = &yaml.Node{Content: nodes}
		s.stream = weak.Make(stream)
	}
	return stream.Content[index]
}
