package payload

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Why an asset is not replayed.
const (
	isTemplate  = "a template is no object until the operator's code has filled it in"
	isFragment  = "a patch, a configuration file or an object without its name is completed by the operator's code"
	isStaticPod = "an operator stores a Pod asset for the kubelet, and does not apply it"
	isOverlay   = "what lies beside a kustomization is the input of a build, and not what is applied"
)

var (
	placeholder = regexp.MustCompile(`\$\{|\{\{|%[sdv]|^__\w+__$`)
	kindLine    = regexp.MustCompile(`(?m)^kind: *["']?(\w+)`)
	// metadataName finds the name in a file that does not parse, in block or flow style.
	metadataName = regexp.MustCompile(`(?m)^metadata:(?: *\{[^}\n]*?\b|[^\n]*\n(?:[ {#][^\n]*\n)*? {1,2})name: *["']?([\w.:-]+)["']?[ \r]*(?:$|[,}#])`)
)

// AddOperands gives a release the assets that ReadAssets has read.
func AddOperands(release, assets *history.Release) {
	release.Manifests, release.Partial = append(release.Manifests, assets.Manifests...), append(release.Partial, assets.Partial...)
	release.Warnings, release.Unread = append(release.Warnings, assets.Warnings...), append(release.Unread, assets.Unread...)
	if all, ok := release.Template.(byCapability); ok {
		all.manifests = slices.Concat(all.manifests, assets.Manifests)
		release.Template = all
	}
}

// ReadAssets collects a folder of an operator's own assets, as operands. The folder is named from
// the tree's root, and may lie above it. Whatever is no whole object becomes a partial asset.
func ReadAssets(release *history.Release, t tree.Tree, dir string) error {
	top := t.Path(dir)
	return fs.WalkDir(t.FS, top, func(inFS string, entry fs.DirEntry, err error) error {
		name := path.Join(dir, strings.TrimPrefix(inFS, top))
		switch {
		case err != nil:
			return tree.Fault(name, err)
		case entry.IsDir() && inFS != top && holdsNoAssets(entry.Name()):
			return fs.SkipDir
		case entry.IsDir() || entry.Name()[0] == '.' || !isAssetName(name):
			return nil
		}
		data, err := t.ReadFile(name)
		if err == nil {
			err = addAsset(release, t, name, data)
		}
		return err
	})
}

// holdsNoAssets knows the folders that no running operator applies. The installer renders bootkube, once.
func holdsNoAssets(folder string) bool {
	return folder[0] == '.' || folder == "bootkube" || folder == "testdata"
}

func isAssetName(name string) bool {
	if path.Base(name) == "kustomization.yaml" {
		return false
	}
	return manifest.HasExtension(name) || slices.Contains([]string{".tmpl", ".tpl", ".template", ".gotmpl"}, path.Ext(name))
}

func addAsset(release *history.Release, t tree.Tree, name string, data []byte) error {
	file, err := t.Cache.Parse(name, data)
	if manifest.BeyondLimit(err) {
		return err
	}
	why := ""
	switch {
	case t.Exists(path.Join(path.Dir(name), "kustomization.yaml")):
		why = isOverlay
	case !manifest.HasExtension(name), (err != nil || file.Skipped) && bytes.Contains(data, []byte("{{")):
		why = isTemplate
	case err != nil && manifest.Check(name, data) != nil && !placeholder.Match(data):
		// No code would make sense of it either.
		fault, ok := errors.AsType[*manifest.Error](err)
		if !ok {
			return err
		}
		release.Unread = append(release.Unread, *fault)
		return nil
	case err != nil || file.Skipped:
		why = isFragment
	}
	if why != "" {
		text := manifest.UTF8(data)
		release.Partial = append(release.Partial, history.PartialAsset{File: name, Why: why, Kinds: captures(kindLine, text), Names: captures(metadataName, text)})
		return nil
	}
	release.Warnings = append(release.Warnings, file.Warnings...)
	for _, doc := range file.Docs {
		asset := history.PartialAsset{File: name, Why: whyPartial(doc.Object), Kinds: []string{doc.Object.Kind()}}
		if asset.Why == "" {
			tree.AddDoc(release, doc, history.Operand)
			continue
		}
		if !placeholder.MatchString(doc.Object.Name()) {
			asset.Names = []string{doc.Object.Name()}
		}
		release.Partial = append(release.Partial, asset)
	}
	return nil
}

// whyPartial says why an object that parses is not applied as it stands; "" if it is. A placeholder in a value, such as an image, does no harm.
func whyPartial(o object.Object) string {
	id := o.ID()
	switch {
	case placeholder.MatchString(id.Name) || placeholder.MatchString(id.Namespace):
		return isTemplate
	case id.Is("", "Pod"):
		return isStaticPod
	case id.Group == "apps" && (o.Get("spec", "selector") == nil || len(o.List("spec", "template", "spec", "containers")) == 0):
		return isFragment
	}
	return ""
}

func captures(pattern *regexp.Regexp, text []byte) (found []string) {
	for _, match := range pattern.FindAllSubmatch(text, -1) {
		found = append(found, string(match[1]))
	}
	return found
}
