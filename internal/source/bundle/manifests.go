package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// versionByKind holds the kinds that OLM decodes by their name alone. Published bundles leave their apiVersion out.
var versionByKind = map[string]string{
	CSVKind: "operators.coreos.com/v1alpha1", "ConfigMap": "v1", "Secret": "v1", "Service": "v1", "ServiceAccount": "v1",
	"Role": rbacGroup + "/v1", "RoleBinding": rbacGroup + "/v1", "ClusterRole": rbacGroup + "/v1", "ClusterRoleBinding": rbacGroup + "/v1",
}

var kindLine = regexp.MustCompile(`(?m)^kind: *["']?(\w+)`)

// addManifests reads a bundle's manifests, in name order.
func addManifests(t tree.Tree, release *history.Release) error {
	dir := manifestsDir(t)
	entries, err := fs.ReadDir(t.FS, t.Path(dir))
	if err != nil {
		return tree.Fault(dir, err)
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(t.FS, t.Path(name))
		switch {
		case entry.Name()[0] == '.', err != nil && tree.IsDocument(name):
			continue
		case err != nil:
			err = tree.LinkFault(name, err)
		case info.IsDir():
			err = t.AddDir(release, name, history.Regular)
		default:
			err = addFile(t, release, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addFile(t tree.Tree, release *history.Release, name string) error {
	err := t.AddFile(release, name, history.Regular)
	fault, ok := errors.AsType[*manifest.Error](err)
	if !ok || fault.Cause != manifest.NoAPIVersion {
		return err
	}
	data, _ := t.ReadFile(name)
	data = manifest.UTF8(data)
	kinds := kindLine.FindAllSubmatch(data, 2)
	if len(kinds) != 1 || versionByKind[string(kinds[0][1])] == "" {
		return err
	}
	// At the end, the key moves no line.
	version := versionByKind[string(kinds[0][1])]
	if t.Add(release, name, slices.Concat(data, []byte("\napiVersion: "+version+"\n")), history.Regular) != nil {
		return err
	}
	release.Warnings = append(release.Warnings, manifest.Error{Position: fault.Position, Cause: fmt.Sprintf("%s; OLM v0 takes it for %s", fault.Cause, version)})
	return nil
}
