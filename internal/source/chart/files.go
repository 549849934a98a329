package chart

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const metadataFile = "Chart.yaml"

// file is one file of a chart, named from the chart's top.
type file = *archive.BufferedFile

func readArchive(tgz []byte) ([]file, error) {
	files, err := archive.LoadArchiveFiles(bytes.NewReader(tgz))
	if err != nil {
		return nil, fmt.Errorf("not a chart archive that Helm can read: %w", err)
	}
	return files, nil
}

// dirReader does the job of Helm's directory loader, which reads only from disk.
type dirReader struct {
	tree  tree.Tree
	top   string
	rules *ignore.Rules
	size  int64
	files []file
}

// readDir reads the chart in a folder of the tree, less what .helmignore names.
func readDir(t tree.Tree, dir string) ([]file, error) {
	r := dirReader{tree: t, top: dir, rules: ignore.Empty()}
	if name := path.Join(dir, ignore.HelmIgnore); t.Exists(name) {
		data, err := t.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if r.rules, err = ignore.Parse(bytes.NewReader(data)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	r.rules.AddDefaults()
	err := r.walk(".", 0)
	if draft := metadataDraft(tree.Tree{FS: t.FS, Root: t.Path(dir)}); draft != "" && err == nil {
		var data []byte
		data, err = t.ReadFile(path.Join(dir, draft))
		r.files = append(r.files, &archive.BufferedFile{Name: metadataFile, Data: data})
	}
	return r.files, err
}

func (r *dirReader) walk(dir string, depth int) error {
	inTree := path.Join(r.top, dir)
	if err := tree.CheckDepth(inTree, depth); err != nil {
		return err
	}
	entries, err := fs.ReadDir(r.tree.FS, r.tree.Path(inTree))
	if err != nil {
		return tree.Fault(inTree, err)
	}
	for _, entry := range entries {
		if entry.Name() == ".git" {
			continue
		}
		if err := r.visit(path.Join(dir, entry.Name()), entry, depth); err != nil {
			return err
		}
	}
	return nil
}

func (r *dirReader) visit(name string, entry fs.DirEntry, depth int) error {
	inTree := path.Join(r.top, name)
	info, err := fs.Stat(r.tree.FS, r.tree.Path(inTree))
	if err != nil {
		link, linkErr := entry.Info()
		switch {
		case linkErr != nil:
			return tree.Fault(inTree, err)
		case r.rules.Ignore(name, link) || path.Dir(name) == "." && tree.IsDocument(name):
			return nil
		}
		return tree.LinkFault(inTree, err)
	}
	// Packages leave out ci/, but its values files are wanted here.
	if r.rules.Ignore(name, info) && (name != ciDir || !info.IsDir()) && !isCIValues(name) {
		return nil
	}
	if info.IsDir() {
		return r.walk(name, depth+1)
	}
	r.size += info.Size()
	if r.size > archive.MaxDecompressedChartSize {
		return fmt.Errorf("%s: the chart is larger than Helm's limit of %d MiB; list what it does not need in .helmignore",
			inTree, archive.MaxDecompressedChartSize>>20)
	}
	data, err := r.tree.ReadFile(inTree)
	if err != nil {
		return err
	}
	r.files = append(r.files, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(data, []byte("\xEF\xBB\xBF"))})
	return nil
}

// placeholders returns a file of each folder in templates/ that has nothing but notes, whatever .helmignore says of those.
func placeholders(t tree.Tree) (names []string) {
	folders, _ := fs.ReadDir(t.FS, t.Path("templates"))
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		dir := path.Join("templates", folder.Name())
		files, _ := fs.ReadDir(t.FS, t.Path(dir))
		if len(files) > 0 && !slices.ContainsFunc(files, func(f fs.DirEntry) bool { return !isAboutChart(f.Name()) }) {
			names = append(names, path.Join(dir, files[0].Name()))
		}
	}
	return names
}
