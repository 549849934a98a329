package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// Loader reads the arguments of -f. It is the only part of the package that touches files.
type Loader struct {
	Stdin  io.Reader
	Source source.Options
	// Env is what a chart is rendered with.
	Env     history.Env
	Release ocp.Release
	// Opened, if set, is told of each argument that was read and rendered.
	Opened func(*history.Release, history.Env)
}

// Loaded is what the arguments hold.
type Loaded struct {
	Docs     []manifest.Doc
	Warnings []string
	// Unread names the files that may hold more.
	Unread []finding.Unread
	// Charts is nil if no argument is a chart.
	Charts *Charts
}

// Load reads files, directories, charts and "-".
func (l Loader) Load(ctx context.Context, paths []string) (*Loaded, error) {
	var out Loaded
	l.showOpenShiftToCharts()
	var firstEmpty error
	charts := &Charts{env: l.Env}
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		release, err := l.open(ctx, path)
		if errors.Is(err, history.ErrNoObjects) {
			firstEmpty = cmp.Or(firstEmpty, err)
			out.Warnings = append(out.Warnings, fmt.Sprintf("skipped %s: %v", path, history.ErrNoObjects))
			continue
		}
		if err != nil {
			return nil, err
		}
		charts.releases = append(charts.releases, release)
		if chart.Of(release) != nil {
			out.Charts = charts
		}
		if l.Opened != nil {
			l.Opened(release, l.Env)
		}
		for _, m := range release.Manifests {
			out.Docs = append(out.Docs, under(release.Dir, m.Doc))
		}
		for _, warning := range release.Warnings {
			warning.Position = join(release.Dir, warning.Position)
			out.Warnings = append(out.Warnings, warning.Error())
		}
		for _, fault := range release.Unread {
			out.Unread = append(out.Unread, finding.Unread{What: join(release.Dir, fault.Position).String(), Why: fault.Cause})
		}
	}
	// A shell pattern also matches values files, but the empty one may be where the workloads should have been.
	if firstEmpty != nil && !slices.ContainsFunc(out.Docs, func(doc manifest.Doc) bool { return len(workload.Templates(doc.Object)) > 0 }) {
		return nil, firstEmpty
	}
	return &out, nil
}

// showOpenShiftToCharts matters because many charts drop their fixed UIDs when they see these APIs.
func (l *Loader) showOpenShiftToCharts() {
	l.Env.APIVersions = slices.Concat(l.Env.APIVersions, []string{
		"apps.openshift.io/v1", "apps.openshift.io/v1/DeploymentConfig",
		"config.openshift.io/v1", "image.openshift.io/v1", "project.openshift.io/v1",
		"route.openshift.io/v1", "route.openshift.io/v1/Route",
		"security.openshift.io/v1", "security.openshift.io/v1/SecurityContextConstraints",
	})
	l.Env.KubeVersion = fmt.Sprintf("1.%d.0", min(l.Release.OrDefault(), ocp.Newest).KubernetesMinor())
}

func (l Loader) open(ctx context.Context, path string) (*history.Release, error) {
	if path == "-" {
		return readStream("stdin", l.Stdin)
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		pipe, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		return readStream(path, pipe)
	}
	return source.OpenRendered(ctx, path, l.Source, l.Env)
}

func readStream(name string, stream io.Reader) (*history.Release, error) {
	data, err := io.ReadAll(io.LimitReader(stream, manifest.MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	file, err := manifest.Parse(name, data)
	switch {
	case err != nil:
		return nil, err
	case len(file.Docs) == 0 && len(file.Unread) > 0:
		return nil, &file.Unread[0]
	case len(file.Docs) == 0 && len(file.Warnings) > 0:
		return nil, &file.Warnings[0]
	case len(file.Docs) == 0:
		return nil, fmt.Errorf("%s holds no Kubernetes objects; check the command that writes to it", name)
	}
	release := &history.Release{Warnings: file.Warnings, Unread: file.Unread}
	for _, doc := range file.Docs {
		release.Manifests = append(release.Manifests, history.Manifest{Doc: doc})
	}
	return release, nil
}

// under makes a document's positions paths that the user can open.
func under(dir string, doc manifest.Doc) manifest.Doc {
	origin, file := doc.Origin, doc.File
	doc.Origin = func(line int) object.Position {
		if origin != nil {
			return join(dir, origin(line))
		}
		return join(dir, object.Position{File: file, Line: line})
	}
	return doc
}

func join(dir string, position object.Position) object.Position {
	position.File = filepath.ToSlash(filepath.Join(dir, position.File))
	return position
}
