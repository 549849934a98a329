package guard

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/vestige-k8s/vestige/internal/sys/atomicfile"
)

// NewUndoName names an undo file by the time, finely enough that each run gets its own.
func NewUndoName() string {
	return "vestige-undo-" + time.Now().UTC().Format("20060102-150405.000000") + ".json"
}

// UndoFolder returns the folder for undo files in the user's state folder, and makes it if need be.
func UndoFolder() (string, error) {
	state, err := stateFolder()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(state, "vestige", "undo")
	return folder, os.MkdirAll(folder, 0o700)
}

func stateFolder() (string, error) {
	// The XDG specification says to ignore a relative path.
	if folder := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(folder) {
		return folder, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// Journal is one run's part of an undo file. Other runs may write to the file at the same time.
type Journal struct{ path, server, run string }

// NewJournal starts a run against the cluster at server. It writes nothing yet.
func NewJournal(path, server string) *Journal { return &Journal{path, server, rand.Text()} }

// Save makes changes this run's entries, and keeps those of every other run. A file that is left with none is removed.
func (j *Journal) Save(changes []Change) error {
	path := j.path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	unlock, err := lock(path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; name another file with --undo-file", j.path, err)
	}
	defer unlock()
	file, err := ReadUndo(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		file = &UndoFile{Kind: undoKind, SchemaVersion: undoVersion, Server: j.server}
	case err != nil:
		return fmt.Errorf("%w; name another file with --undo-file", err)
	case file.Server != j.server:
		return fmt.Errorf("%s undoes changes to another cluster, %s; name another file with --undo-file", j.path, file.Server)
	}
	file.Changes = j.merge(file.Changes, changes)
	if len(file.Changes) == 0 {
		return os.Remove(path)
	}
	data, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(data, '\n'), 0o600)
}

// merge keeps the run's place among the others, as an undo goes by that order.
func (j *Journal) merge(stored, own []Change) []Change {
	own = slices.Clone(own)
	for i := range own {
		own[i].Run = j.run
	}
	isOwn := func(c Change) bool { return c.Run == j.run }
	place := slices.IndexFunc(stored, isOwn)
	if place < 0 {
		return append(stored, own...)
	}
	return slices.Insert(slices.DeleteFunc(stored, isOwn), place, own...)
}

// lock waits until no other run is writing the file. The lock is on a file beside
// it, since each write replaces the undo file itself.
func lock(path string) (unlock func(), err error) {
	name := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock")
	for {
		file, err := lockedfile.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		held, err := file.Stat()
		// The last holder removes the file, and a lock on a removed one keeps nobody out.
		if current, _ := os.Stat(name); err == nil && os.SameFile(held, current) {
			return func() { _ = os.Remove(name); _ = file.Close() }, nil
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
	}
}
