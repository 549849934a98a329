package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// MaxFileSize is the limit on one file of a dump.
const MaxFileSize = 512 << 20

const (
	bufferSize = 32 << 10
	logsStart  = "==== START logs for "
	logsEnd    = "==== END logs for "
	// warning begins what kubectl says of a deprecated API, which 2>&1 puts among its output.
	warning = "Warning: "
)

var errTooLarge = errors.New("larger than the limit of 512 MiB per dump file; dump one kind or namespace per file")

func tooLarge(name string) error { return fmt.Errorf("%s: %w", name, errTooLarge) }

func isLimit(fault *manifest.Error) bool { return strings.Contains(fault.Cause, "than the limit of") }

func errorAt(line int, format string, args ...any) *manifest.Error {
	return &manifest.Error{Position: object.Position{Line: line}, Cause: fmt.Sprintf(format, args...)}
}

// text is a file as UTF-8, with kubectl's warnings, and the container logs that
// `cluster-info dump` prints among its objects, replaced by empty lines.
type text struct {
	source  *bufio.Reader
	rest    []byte
	size    int64
	inLogs  bool
	midLine bool
}

func newText(content io.Reader) *text {
	decoded := transform.NewReader(content, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	return &text{source: bufio.NewReaderSize(decoded, bufferSize)}
}

func (t *text) head() []byte {
	head, _ := t.source.Peek(bufferSize)
	return head
}

// mentionsObjects tells objects from the metrics and etcd reports that gathers hold too.
func (t *text) mentionsObjects() bool { return bytes.Contains(t.head(), []byte("apiVersion")) }

func (t *text) isJSON() bool {
	head := t.head()
	for bytes.HasPrefix(head, []byte(warning)) {
		_, head, _ = bytes.Cut(head, []byte("\n"))
	}
	head = bytes.TrimSpace(head)
	if len(head) == 0 || head[0] != '{' && head[0] != '[' {
		return false
	}
	// JSON documents between dashes are YAML. Flow style starts alike too, but does not quote its keys.
	beforeLogs, _, _ := bytes.Cut(head, []byte(logsStart))
	if bytes.Contains(beforeLogs, []byte("\n---")) {
		return false
	}
	head = bytes.TrimLeft(head, "{[ \t\r\n")
	return len(head) == 0 || bytes.ContainsAny(head[:1], `"}]`)
}

// next returns a line, or a part of a long one. It is valid until the next call.
func (t *text) next() ([]byte, error) {
	part, err := t.source.ReadSlice('\n')
	if len(part) == 0 {
		return nil, err
	}
	t.size += int64(len(part))
	if t.size > MaxFileSize {
		return nil, errTooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	if !t.inLogs && !t.midLine && err == nil && bytes.HasPrefix(part, []byte(warning)) {
		return part[len(part)-1:], nil
	}
	t.inLogs = t.inLogs || !t.midLine && bytes.HasPrefix(part, []byte(logsStart))
	t.midLine = err != nil
	if !t.inLogs {
		return part, nil
	}
	// A log need not end its last line.
	t.inLogs = !bytes.Contains(part, []byte(logsEnd))
	if t.midLine {
		return part[:0], nil
	}
	return part[len(part)-1:], nil
}

// appendLine adds the next whole line to buffer.
func (t *text) appendLine(buffer []byte) ([]byte, error) {
	for start := len(buffer); ; {
		part, err := t.next()
		if errors.Is(err, io.EOF) && len(buffer) > start {
			return append(buffer, '\n'), nil
		}
		if buffer = append(buffer, part...); err != nil || !t.midLine {
			return buffer, err
		}
	}
}

func (t *text) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if len(t.rest) == 0 {
			t.rest, err = t.next()
		}
		copied := copy(p[n:], t.rest)
		t.rest, n = t.rest[copied:], n+copied
	}
	return n, err
}
