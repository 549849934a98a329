package catalog

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/vestige-k8s/vestige/internal/source/bundle"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

const objectProperty = "olm.bundle.object"

// open returns a bundle's files from its image, which is what OLM installs. The catalog's
// copies of the objects may be partial or stale, so they serve only if that cannot be had.
func (c Catalog) open(ctx context.Context, m member) (medium.Files, error) {
	r := m.record
	isInline := slices.ContainsFunc(r.Properties, func(p property) bool { return p.Type == objectProperty })
	switch {
	case r.Image != "":
		files, err := c.Pull(ctx, r.Image)
		if err == nil || !isInline || ctx.Err() != nil {
			return files, err
		}
		c.Inlined(m.Label(), err)
	case !isInline:
		return medium.Files{}, fmt.Errorf("%s: the bundle has neither an image nor %s properties", r.at, objectProperty)
	}
	return c.openInline(r)
}

func (c Catalog) openInline(r record) (medium.Files, error) {
	files := map[string][]byte{}
	for _, p := range r.Properties {
		if p.Type != objectProperty {
			continue
		}
		data, err := c.inline(r, p)
		if err != nil {
			return medium.Files{}, fmt.Errorf("%s:%d: %s: %w", r.at.File, p.Value.Line, objectProperty, err)
		}
		files[fmt.Sprintf("%s/object-%03d.yaml", bundle.ManifestsDir, len(files)+1)] = data
	}
	files[bundle.AnnotationsFile] = fmt.Appendf(nil, "annotations:\n  %s: %s\n", bundle.PackageAnnotation, strconv.Quote(r.Package))
	held := archive.NewFS()
	for name, data := range files {
		if err := held.Add(archive.Entry{Name: name, Size: int64(len(data))}, bytes.NewReader(data)); err != nil {
			return medium.Files{}, errors.Join(err, held.Close())
		}
	}
	return medium.Files{FS: held, Close: held.Close}, nil
}

func (c Catalog) inline(r record, p property) ([]byte, error) {
	var value struct{ Data, Ref string }
	if err := p.Value.Decode(&value); err != nil {
		return nil, err
	}
	if value.Ref != "" {
		return c.Tree.ReadFile(path.Join(path.Dir(r.at.File), value.Ref))
	}
	data, err := base64.StdEncoding.DecodeString(value.Data)
	if err != nil {
		return nil, err
	}
	// The JSON is one line; indented, each field has a line of its own.
	var indented bytes.Buffer
	if json.Indent(&indented, data, "", "  ") == nil {
		data = indented.Bytes()
	}
	return data, nil
}
