package manifest

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Cache parses equal bytes once, so that releases share what is unchanged: a file, a document in a file
// that has changed, or the body of an object whose metadata has. Equal parts of different objects share memory too.
// The zero value is ready and safe for concurrent use; a nil Cache keeps nothing.
type Cache struct {
	files, bodies, texts sync.Map
	pool                 object.Pool
}

// minPart is the size below which a part is not worth a parser of its own.
const minPart = 1 << 10

// Parse is the package's Parse, through the cache. It does not keep data.
func (c *Cache) Parse(name string, data []byte) (*File, error) {
	if c == nil {
		return Parse(name, bytes.Clone(data))
	}
	file, err := c.parse(data)
	return named(name, file, err)
}

// Text returns the cache's one copy of these bytes, which must not be changed.
func (c *Cache) Text(data []byte) []byte {
	if c == nil {
		return data
	}
	known, _ := c.texts.LoadOrStore(sha256.Sum256(data), data)
	return known.([]byte)
}

// Pool returns the pool that holds the maps and lists of the cache's objects.
func (c *Cache) Pool() *object.Pool {
	if c == nil {
		return nil
	}
	return &c.pool
}

// once computes a result for the first caller with these bytes, and has the others wait for it.
func once[T any](known *sync.Map, data []byte, compute func() (T, error)) (T, error) {
	result, _ := known.LoadOrStore(sha256.Sum256(data), sync.OnceValues(compute))
	return result.(func() (T, error))()
}

// parse takes a file in parts where each stands alone. Whatever needs a message is parsed whole, for its lines and limits.
func (c *Cache) parse(data []byte) (*File, error) {
	return once(&c.files, data, func() (*File, error) {
		var file *File
		if len(data) > minPart && len(data) <= MaxFileSize && isBlockYAML(data) {
			if bytes.Contains(data, []byte("\n---")) {
				file = c.byDocument(data)
			} else {
				file = c.byHeadAndBody(data)
			}
		}
		if file != nil {
			return file, nil
		}
		return parse(bytes.Clone(data), &c.pool)
	})
}

// isBlockYAML rules out JSON, and text with a byte order mark.
func isBlockYAML(data []byte) bool {
	return data[0] < 0xEF && !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{"))
}

func (c *Cache) byDocument(data []byte) *File {
	documents := documentsOf(data)
	if _, err := cut(data); err != nil || len(documents) < 2 {
		return nil
	}
	whole := &File{}
	for _, p := range documents {
		file, err := c.parse(p.text)
		if err != nil || file.Skipped || file.hasAliases || len(file.Warnings)+len(file.Unread) > 0 {
			return nil
		}
		for _, doc := range file.Docs {
			doc.Line, doc.roots = doc.Line+p.linesBefore, doc.roots.below(p.linesBefore)
			whole.Docs = append(whole.Docs, doc)
		}
	}
	return whole
}

// documentsOf cuts a file before each line that starts a document.
func documentsOf(data []byte) (documents []piece) {
	start, lines := 0, 0
	for at := 0; ; {
		i := bytes.Index(data[at:], []byte("\n---"))
		if i < 0 {
			return append(documents, piece{data[start:], lines})
		}
		at += i + 1
		if startsDocument(data[at:]) {
			documents = append(documents, piece{data[start:at], lines})
			start, lines = at, lines+bytes.Count(data[start:at], []byte("\n"))
		}
	}
}

// body is the keys that follow an object's metadata.
type body struct {
	text   []byte
	fields map[string]any
}

// byHeadAndBody serves the large CRD that has the release's version in a label.
func (c *Cache) byHeadAndBody(data []byte) *File {
	_, metadata, found := bytes.Cut(data, []byte("\nmetadata:"))
	at := len(data) - len(metadata) + NextKey(metadata)
	if !found || len(data)-at < minPart || at > maxDocumentEntries/100 {
		return nil
	}
	// The last key shows that the head leaves nothing open, and has not ended the document.
	const lastKey = "vestige.end"
	fields, root := c.blockMap(slices.Concat(data[:at], []byte(lastKey+": 0\n")))
	if _, closed := fields[lastKey]; !closed {
		return nil
	}
	rest, _ := once(&c.bodies, data[at:], func() (body, error) {
		fields, _ := c.blockMap(data[at:])
		return body{bytes.Clone(data[at:]), fields}, nil
	})
	whole := maps.Clone(fields)
	maps.Copy(whole, rest.fields)
	delete(whole, lastKey)
	if rest.fields == nil || len(whole) != len(fields)-1+len(rest.fields) || whole["items"] != nil {
		return nil
	}
	r := reader{roots: newSyntax(0, bytes.Clone(data[:at]), rest.text)}
	if _, cause := Fault(whole); cause != "" || r.collect(Doc{roots: r.roots}, root, c.pool.Map(whole)) != nil || len(r.docs) != 1 {
		return nil
	}
	return &File{Docs: r.docs}
}

// blockMap parses one document that is a map, with no alias or duplicate key; otherwise it returns nil.
func (c *Cache) blockMap(text []byte) (map[string]any, *yaml.Node) {
	roots, err := Nodes(text)
	if err != nil || len(roots) != 1 {
		return nil, nil
	}
	conv := converter{pool: &c.pool}
	v, err := conv.value(roots[0], 0)
	if err != nil || len(conv.warnings)+conv.aliasedNodes > 0 {
		return nil, nil
	}
	fields, _ := v.(map[string]any)
	return fields, roots[0]
}

// NextKey returns the offset of the first line after the text's first that begins with a letter, as a key
// at the top of a YAML document does; len(text) if there is none.
func NextKey(text []byte) int {
	offset := 0
	for line := range bytes.Lines(text) {
		if letter := line[0] | 0x20; offset > 0 && letter >= 'a' && letter <= 'z' {
			break
		}
		offset += len(line)
	}
	return offset
}
