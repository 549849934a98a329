// Package edit changes fields in the text of a manifest, leaving every other
// byte as it was: comments, order, quoting, line endings and encoding.
package edit

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// File is a manifest file being edited.
type File struct {
	name     string
	original []byte
	text     []byte
	docs     []manifest.Doc
	// starts are the objects' first lines before any edit.
	starts []int
	index  map[docKey]int
}

// Open reads a file's bytes. The name labels errors.
func Open(name string, data []byte) (*File, error) {
	f := &File{name: name, original: data, text: manifest.UTF8(data)}
	var err error
	if f.docs, err = parse(f.text); err != nil {
		return nil, fmt.Errorf("%s cannot be edited in place: %w", name, err)
	}
	for _, doc := range f.docs {
		f.starts = append(f.starts, doc.Line-preambleLines)
	}
	return f, nil
}

// The preamble sends JSON through the YAML parser, which alone gives columns.
const (
	preamble      = "#\n"
	preambleLines = 1
)

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{ *\.\w+ *\}\}`) })

// mask hides placeholders, keeping every offset: an unquoted {{.ReleaseImage}}
// is no YAML until the cluster-version operator fills it in.
func mask(text []byte) []byte {
	if !bytes.Contains(text, []byte("{{")) {
		return text
	}
	return placeholder().ReplaceAllFunc(text, func(match []byte) []byte { return bytes.Repeat([]byte("x"), len(match)) })
}

func parse(text []byte) ([]manifest.Doc, error) {
	file, err := manifest.Parse("", append([]byte(preamble), mask(text)...))
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		return nil, errors.New(fault.Cause)
	} else if err != nil {
		return nil, err
	}
	return file.Docs, nil
}

// null stands for a null that is written out, where object.WithAt would remove the field.
type null struct{}

func (null) MarshalJSON() ([]byte, error) { return []byte("null"), nil }
func (null) MarshalYAML() (any, error)    { return nil, nil }

// With returns o as it reads after Set.
func With(o object.Object, path object.Path, value any) object.Object {
	if value != nil {
		return o.WithAt(path, value)
	}
	// The copy that WithAt makes is nobody else's, so its new entry can be changed in place.
	o = o.WithAt(path, null{})
	if parent, _ := o.At(path[:len(path)-1]); parent != nil {
		if entries, ok := parent.(map[string]any); ok {
			entries[path.Last()] = nil
		}
	}
	return o
}

// Setting is a value, nil for null, for a field of the object that Doc was read from.
type Setting struct {
	Doc   manifest.Doc
	Path  object.Path
	Value any
}

// Set writes the values in one pass. It changes nothing unless the new text reads as those changes alone.
func (f *File) Set(settings ...Setting) error {
	want, paths := objects(f.docs), make([][]object.Path, len(f.docs))
	for _, s := range settings {
		i := f.find(s.Doc)
		if i < 0 || len(s.Path) == 0 {
			return fmt.Errorf("%s: %s is not written at line %d", f.name, s.Doc.Object.ID(), s.Doc.Line)
		}
		if old, ok := want[i].At(s.Path); ok && finding.Text(old) == finding.Text(s.Value) {
			continue
		}
		if s.Value == nil {
			s.Value = null{}
		}
		want[i], paths[i] = want[i].WithAt(s.Path, s.Value), append(paths[i], s.Path)
	}
	src := newSource(f.text)
	var splices []splice
	for i, doc := range f.docs {
		if len(paths[i]) == 0 {
			continue
		}
		more, err := newSplicer(src, doc.Node()).setAll(doc.Object, want[i], paths[i])
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		splices = append(splices, more...)
	}
	if len(splices) == 0 {
		return nil
	}
	text := src.apply(splices)
	docs, err := parse(text)
	if err != nil || finding.Text(objects(docs)) != finding.Text(want) {
		return fmt.Errorf("%s: writing %s would change other fields too, as a YAML anchor or the layout ties them together", f.name, settings[0].Path)
	}
	f.text, f.docs = text, docs
	return nil
}

// find tells objects that start on one line, as in compact JSON, apart by name.
func (f *File) find(doc manifest.Doc) int {
	if f.index == nil {
		f.index = map[docKey]int{}
		for i, start := range slices.Backward(f.starts) {
			f.index[docKey{start, f.docs[i].Object.Kind(), f.docs[i].Object.Name()}] = i
		}
	}
	if i, ok := f.index[docKey{doc.Line, doc.Object.Kind(), doc.Object.Name()}]; ok {
		return i
	}
	return -1
}

type docKey struct {
	line       int
	kind, name string
}

func objects(docs []manifest.Doc) []object.Object {
	out := make([]object.Object, len(docs))
	for i, doc := range docs {
		out[i] = doc.Object
	}
	return out
}

// Change returns the edits so far, in the encoding that the file came in.
func (f *File) Change() (Change, error) {
	after, err := encodingOf(f.original).NewEncoder().Bytes(f.text)
	if err != nil {
		return Change{}, fmt.Errorf("%s: %w", f.name, err)
	}
	return Change{Path: f.name, Before: f.original, After: after, secrets: f.secrets()}, nil
}

// secrets returns the lines that Secrets stood on before any edit. The next object may start on the last.
func (f *File) secrets() (spans []span) {
	// To a diff, a file whose lines end in CR alone is one line.
	lines := bytes.Count(f.text, []byte("\n")) + 1
	next := append(slices.Clone(f.starts), math.MaxInt)[1:]
	for i, doc := range f.docs {
		if doc.Object.ID().IsSecret() {
			spans = append(spans, span{min(f.starts[i], lines), next[i]})
		}
	}
	return spans
}

func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}
