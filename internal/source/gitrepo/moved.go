package gitrepo

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// followMoves goes back through the releases and, where the path ends, looks for where it was before.
func (s *survey) followMoves(ctx context.Context, releases []*release) {
	later := s.working
	var places []string
	for i := len(releases) - 1; i >= 0; i-- {
		r := releases[i]
		if r.path == "" {
			r.path, _ = medium.FirstOf(r.files, ".", places)
		}
		if r.path == "" && later != nil {
			r.path = movedFrom(ctx, r, later)
			if r.path != "" {
				places = append(places, r.path)
				s.notef("Followed a move: %s was at %s up to %s.", later.path, r.path, r.name)
			}
		}
		later = r
		if r.path == "" {
			later = nil
		}
	}
}

// movedFrom returns the place in an older release whose files vanished as the
// like of them appeared at a later release's path; "" if there is none.
func movedFrom(ctx context.Context, older, later *release) string {
	root, files := manifestFiles(later)
	laterChart, _ := later.chart()
	best, bestScore := "", 0.0
	_ = fs.WalkDir(older.files, ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return ctx.Err()
		}
		score := 0.0
		if olderChart, _ := (&release{files: older.files, path: dir}).chart(); laterChart == "" && olderChart == "" {
			score = resemblance(tree.Tree{FS: older.files, Root: dir}, tree.Tree{FS: later.files, Root: root}, files)
		} else if stayed, _ := (&release{files: later.files, path: dir}).chart(); olderChart == laterChart && stayed != olderChart {
			// Charts from one scaffold look alike, so only the name tells.
			score = 1 + resemblance(tree.Tree{FS: older.files, Root: dir}, tree.Tree{FS: later.files, Root: root}, files)
		}
		if score > bestScore {
			best, bestScore = dir, score
		}
		return nil
	})
	const enough = 0.3
	switch {
	case bestScore < enough:
		return ""
	case root != later.path:
		return path.Join(best, files[0])
	}
	return best
}

// manifestFiles returns a release's root, and a sample of its manifests named from there.
func manifestFiles(r *release) (root string, names []string) {
	const sample = 50
	at, _ := medium.At(r.files, r.path)
	if at.File != "" {
		return at.Root, []string{at.File}
	}
	_ = fs.WalkDir(r.files, r.path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && manifest.HasExtension(name) {
			names = append(names, strings.TrimPrefix(name, r.path+"/"))
		}
		if len(names) == sample {
			return fs.SkipAll
		}
		return nil
	})
	return r.path, names
}

// resemblance is the mean share of lines that the later files have in common
// with older ones of the same name. A file that stayed where it was counts for nothing.
func resemblance(older, later tree.Tree, files []string) float64 {
	const alike = 0.6
	total := 0.0
	for _, name := range files {
		before, err := older.ReadFile(name)
		if _, stayed := fs.Stat(later.FS, older.Path(name)); err != nil || stayed == nil {
			continue
		}
		after, _ := later.ReadFile(name)
		if share := sharedLines(string(before), string(after)); share >= alike && shareAName(string(before), string(after)) {
			total += share
		}
	}
	return total / float64(max(1, len(files)))
}

func sharedLines(a, b string) float64 {
	counts, shared, lines := map[string]int{}, 0, 0
	for line := range strings.Lines(a) {
		counts[strings.TrimSpace(line)]++
		lines++
	}
	for line := range strings.Lines(b) {
		lines++
		line = strings.TrimSpace(line)
		if counts[line] > 0 {
			counts[line]--
			shared += 2
		}
	}
	return float64(shared) / float64(max(1, lines))
}

// shareAName tells one product's manifests from another's, which have most lines in common too.
func shareAName(a, b string) bool {
	before, after := objectNames(a), objectNames(b)
	return len(before) == 0 && len(after) == 0 || slices.ContainsFunc(before, func(name string) bool { return slices.Contains(after, name) })
}

func objectNames(text string) []string {
	var names []string
	if file, err := manifest.Parse("", []byte(text)); err == nil {
		for _, doc := range file.Docs {
			names = append(names, doc.Object.Name())
		}
	}
	return names
}
