package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// jsonParser reads a stream of values, a list's items one at a time.
type jsonParser struct {
	decoder *json.Decoder
	lines   *lineCounter
	sink    *sink
}

func parseJSON(content io.Reader, s *sink) error {
	lines := &lineCounter{source: content, line: 1}
	p := jsonParser{json.NewDecoder(lines), lines, s}
	for {
		token, err := p.decoder.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case token == json.Delim('{'):
			err = p.document()
		case token == json.Delim('['):
			err = p.items(nil)
		default:
			s.notAnObject(p.line())
		}
		if err != nil {
			return p.located(err)
		}
	}
}

func (p jsonParser) line() int { return p.lines.at(p.decoder.InputOffset()) }

func (p jsonParser) located(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errorAt(p.lines.at(math.MaxInt64), "invalid JSON: the file is cut short")
	}
	if _, isSyntax := errors.AsType[*json.SyntaxError](err); !isSyntax {
		return err
	}
	// The decoder's offsets skip what it read as tokens, so the value is scanned again.
	offset := p.decoder.InputOffset()
	rest, _ := io.ReadAll(p.decoder.Buffered())
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(rest, new(json.RawMessage))); ok {
		offset += fault.Offset - 1
	}
	return errorAt(p.lines.at(offset), "invalid JSON: %v", err)
}

func (p jsonParser) document() error {
	line, document := p.line(), object.Object{}
	for p.decoder.More() {
		token, err := p.decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		if key == "items" && isList(document) {
			document[key], err = nil, p.list(document)
		} else {
			document[key], _, err = p.value()
		}
		if err != nil {
			return err
		}
	}
	if _, err := p.decoder.Token(); err != nil {
		return err
	}
	return p.sink.value(map[string]any(document), line)
}

func (p jsonParser) list(head object.Object) error {
	switch token, err := p.decoder.Token(); {
	case err != nil, token == nil:
		return err
	case token != json.Delim('['):
		return errorAt(p.line(), "items must be a list")
	}
	return p.items(head)
}

func (p jsonParser) items(head object.Object) error {
	for p.decoder.More() {
		v, line, err := p.value()
		if err == nil {
			err = p.sink.item(head, v, line)
		}
		if err != nil {
			return err
		}
	}
	_, err := p.decoder.Token()
	return err
}

func (p jsonParser) value() (v any, line int, err error) {
	var raw json.RawMessage
	if err := p.decoder.Decode(&raw); err != nil {
		// The decoder has a limit of its own, far above ours.
		if strings.Contains(err.Error(), "exceeded max depth") {
			err = manifest.TooDeep(p.line())
		}
		return nil, 0, err
	}
	line = p.lines.at(p.decoder.InputOffset() - int64(len(raw)))
	if err := utiljson.Unmarshal(raw, &v); err != nil {
		return nil, 0, errorAt(line, "invalid JSON: %v", err)
	}
	if deeperThan(v, manifest.MaxDepth) {
		return nil, 0, manifest.TooDeep(line)
	}
	return v, line, nil
}

func deeperThan(v any, levels int) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, child := range v {
			if deeperThan(child, levels-1) {
				return true
			}
		}
	case []any:
		for _, child := range v {
			if deeperThan(child, levels-1) {
				return true
			}
		}
	}
	return levels < 0
}

// lineCounter keeps what was read and not yet asked about, to turn offsets into lines.
type lineCounter struct {
	source io.Reader
	ahead  bytes.Buffer
	offset int64
	line   int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	c.ahead.Write(p[:n])
	return n, err
}

// at returns the line of an offset. Offsets must not go back.
func (c *lineCounter) at(offset int64) int {
	passed := c.ahead.Next(int(min(max(offset-c.offset, 0), int64(c.ahead.Len()))))
	c.offset += int64(len(passed))
	c.line += bytes.Count(passed, []byte("\n"))
	return c.line
}
