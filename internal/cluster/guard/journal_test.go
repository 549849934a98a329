package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestRunsThatShareAnUndoFileKeepEachOthersEntries(t *testing.T) {
	const runs = 16
	folder := t.TempDir()
	path := filepath.Join(folder, "undo.json")
	deletion := func(name string) Change {
		return Deletion(testenv.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", uid: u}}"))
	}
	var all sync.WaitGroup
	for i := range runs {
		made, dropped := deletion(fmt.Sprint("made-", i)), deletion(fmt.Sprint("dropped-", i))
		all.Go(func() {
			journal := NewJournal(path, "server")
			for _, changes := range [][]Change{{dropped, made}, {made}} {
				if err := journal.Save(changes); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	file, err := ReadUndo(path)
	if err != nil {
		t.Fatal(err)
	}
	made := map[string]bool{}
	for _, change := range file.Changes {
		if strings.HasPrefix(change.Name, "made-") {
			made[change.Name] = true
		}
	}
	if files, _ := os.ReadDir(folder); len(made) != runs || len(file.Changes) != runs || len(files) != 1 {
		t.Errorf("%d entries, of which %d were made, in %v", len(file.Changes), len(made), files)
	}
}
