package tree

import (
	"path"
	"regexp"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

var (
	// otherToolsFile is the name of a file that may quote objects, or be encrypted, and that nothing applies.
	otherToolsFile = regexp.MustCompile(`(?i)(?:^|[-_.])(?:values|helmfile|openapi|swagger|schema|readme|taskfile|kubeconfig)[-_.]`)
	objectKeys     = [...]*regexp.Regexp{keyPattern("apiVersion"), keyPattern("kind"), keyPattern("metadata")}
)

func keyPattern(key string) *regexp.Regexp { return regexp.MustCompile(`\b` + key + `["']?\s*:`) }

// skip records a file that gave no objects: as unread if there are faults that say why it may hold some.
func skip(release *history.Release, name string, faults ...manifest.Error) {
	if len(faults) == 0 || otherToolsFile.MatchString(path.Base(name)) {
		release.SkippedFiles++
		return
	}
	release.Unread = append(release.Unread, faults...)
}

func skipAsUnread(release *history.Release, name, why string) {
	skip(release, name, manifest.Error{Position: object.Position{File: name}, Cause: why})
}

// whyUnread says why a file that is not named like a manifest may stand for one; "" if it does not.
func (t Tree) whyUnread(name string) string {
	stem := strings.TrimSuffix(name, path.Ext(name))
	if manifest.HasExtension(stem) && t.Exists(stem) {
		return "" // What it stands for lies beside it.
	}
	switch strings.ToLower(path.Ext(name)) {
	case ".enc", ".gpg", ".age", ".asc":
		if manifest.HasExtension(stem) {
			return manifest.Encrypted
		}
	case ".tmpl", ".tpl", ".template", ".gotmpl", ".j2", ".jinja", ".jinja2", ".in", ".envsubst", ".erb", ".tftpl", ".jsonnet", ".cue":
		data, err := t.ReadFile(name)
		if err != nil {
			return err.Error()
		}
		data = manifest.UTF8(data)
		for _, key := range objectKeys {
			if !key.Match(data) {
				return ""
			}
		}
		return manifest.Unrendered
	}
	return ""
}

func (t Tree) addOther(release *history.Release, name string) {
	if why := t.whyUnread(name); why != "" {
		skipAsUnread(release, name, why)
	} else {
		skip(release, name)
	}
}

// AddDoc adds one object to the release. Among plain manifests an OpenShift Template is there to be
// processed, so its objects are unread. A chart, payload or bundle only stores it.
func AddDoc(release *history.Release, doc manifest.Doc, role history.Role) {
	release.Manifests = append(release.Manifests, history.Manifest{Doc: doc, Role: role})
	if fault := manifest.Unexpanded(doc); fault != nil && release.Format == history.Plain {
		release.Unread = append(release.Unread, *fault)
	}
}
