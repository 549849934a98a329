package dump

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// spool holds uncut objects in a temporary file until the release records, which may
// come last in a pipe, say which are wanted. It holds no Secret's values and no Helm record.
type spool struct {
	mu   sync.Mutex
	file *os.File
	out  *bufio.Writer
	err  error
}

type spooled struct {
	ID     object.ID
	Object json.RawMessage
}

// newSpool keeps a failure for restore, as many dumps need nothing restored.
func newSpool() *spool {
	file, err := os.CreateTemp("", "vestige-dump-")
	if err != nil {
		return &spool{err: fmt.Errorf("set TMPDIR: %w", err)}
	}
	// Where an open file can be removed, not even a killed run leaves it behind.
	_ = os.Remove(file.Name())
	return &spool{file: file, out: bufio.NewWriter(file)}
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

func (s *spool) add(o object.Object) {
	// No release ships these, and they are most of a dump.
	id := o.ID()
	if s.file == nil || id.Kind == "Event" || id.Is("", "Pod") && len(o.List("metadata", "ownerReferences")) > 0 || snapshot.IsHelmRecord(o) {
		return
	}
	line, err := json.Marshal(map[string]any{"ID": id, "Object": o.Redacted()})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		_, err = s.out.Write(line)
	}
	if err != nil {
		s.err = err
	}
}

// restore adds the wanted objects again, uncut.
func (s *spool) restore(builder *snapshot.Builder, wanted snapshot.Options) error {
	if len(wanted.Whole) == 0 {
		return nil
	}
	err := s.err
	if err == nil {
		err = s.out.Flush()
	}
	if err == nil {
		_, err = s.file.Seek(0, io.SeekStart)
	}
	for in := json.NewDecoder(s.file); err == nil && in.More(); {
		var next spooled
		err = in.Decode(&next)
		if err == nil && wanted.KeepsWhole(next.ID) {
			var o map[string]any
			if err = utiljson.Unmarshal(next.Object, &o); err == nil {
				builder.Add(o)
			}
		}
	}
	return within("the dump's temporary file", err)
}
