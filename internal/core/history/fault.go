package history

import (
	"errors"
	"fmt"
	"io/fs" //nolint:depguard // only for its error type
	"path"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

// Locate names the file of an error in the release as the user can open it.
func (r *Release) Locate(err error) error {
	fault, ok := errors.AsType[*manifest.Error](err)
	if ok && r.Dir != "" && err.Error() == fault.Error() && !strings.Contains(fault.File, "://") {
		onDisk := *fault
		onDisk.Position = r.OnDisk(fault.Position)
		return &onDisk
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if strings.HasPrefix(err.Error(), r.Origin) {
		return err
	}
	return fmt.Errorf("%s: %w", r.Origin, err)
}

// Fault words the error of releases[i]: it names the release, and the way round it.
func Fault(releases []*Release, i int, err error) error {
	r := releases[i]
	if errors.Is(err, ErrNoDependency) && r.Dir != "" {
		err = fmt.Errorf("%w; run 'helm dependency build' on the chart", err)
	}
	err = r.Locate(err)
	if len(releases) > 1 || r.Name != path.Base(r.Origin) {
		err = fmt.Errorf("release %s: %w", r.Name, err)
	}
	switch {
	case i == len(releases)-1:
		return err
	case releases[i+1].WorkingTree:
		return fmt.Errorf("%w\nLeave it out with --skip %s", err, r.Name)
	}
	return fmt.Errorf("%w\nLeave it out with --skip %s, or start after it with --since %s", err, r.Name, releases[i+1].Name)
}

// ErrNoDependency is the fault of a chart whose dependency cannot be had.
var ErrNoDependency = errors.New("is not in charts/")

// ErrNoObjects is the fault of a release whose files are empty or plainly not manifests.
var ErrNoObjects = errors.New("holds no Kubernetes objects")

// ErrRendersNothing is the ErrNoObjects of a chart.
var ErrRendersNothing = fmt.Errorf("%w with these values; turn some on with --set or --values", ErrNoObjects)
