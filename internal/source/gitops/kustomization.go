package gitops

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// kustomizationSpec is that of Flux's Kustomization.
type kustomizationSpec struct {
	TargetNamespace, NamePrefix, NameSuffix string
	Patches                                 []types.Patch
	Components                              []string
	IgnoreMissingComponents                 bool
	PostBuild                               struct {
		Substitute     map[string]string
		SubstituteFrom []reference
	}
}

// pointer is one of Flux's Kustomizations as written, and the folder that it applies.
type pointer struct {
	doc        manifest.Doc
	dir        string
	components []string
}

func (s *snapshot) addPointers(name string) {
	for _, doc := range s.files[name].docs(name) {
		// One without a source is a patch.
		if !doc.Object.ID().Is(kustomizeGroup, "Kustomization") || doc.Object.Get("spec", "sourceRef") == nil {
			continue
		}
		p := pointer{doc: doc, dir: s.folderOf(doc)}
		for _, component := range doc.Object.List("spec", "components") {
			text, _ := component.(string)
			p.components = append(p.components, path.Join(p.dir, text))
		}
		if p.dir != "" {
			s.pointers = append(s.pointers, p)
		}
	}
}

// folderOf returns the folder that a Kustomization applies; "" if it is in another repository.
func (s *snapshot) folderOf(doc manifest.Doc) string {
	dir, source := cleanPath(doc.Object.Text("spec", "path")), doc.Object.Map("spec", "sourceRef")
	switch {
	case source.Text("kind") == "ExternalArtifact":
		return s.copiedFrom(doc.File, source.Text("name"), dir)
	case dir == "." && source.Text("name") != bootstrapSource:
		// Every repository has a top, so the path alone does not tell.
		id := object.ID{Group: sourceGroup, Kind: "GitRepository", Name: source.Text("name")}
		if !slices.ContainsFunc(s.mentioning(id.Kind, id.Name), func(name string) bool {
			return slices.ContainsFunc(s.files[name].named(name, id), func(d manifest.Doc) bool { return s.repository.isRemote(d.Object.Text("spec", "url")) })
		}) {
			return ""
		}
	}
	return dir
}

// bootstrapSource is the GitRepository that flux bootstrap makes of the repository itself.
const bootstrapSource = "flux-system"

// cleanPath returns a path from the top of a repository, which it cannot leave.
func cleanPath(name string) string { return path.Join(".", path.Clean("/"+name)) }

// copiedFrom returns the folder that the nearest ArtifactGenerator copies to a folder of an artifact.
func (s *snapshot) copiedFrom(near, artifact, dir string) (origin string) {
	closest := -1
	for _, name := range s.mentioning("ArtifactGenerator") {
		for _, doc := range s.files[name].docs(name) {
			for _, a := range doc.Object.Items("spec", "artifacts") {
				for _, step := range a.Items("copy") {
					_, from, _ := strings.Cut(strings.TrimRight(step.Text("from"), "*"), "/")
					to := cleanPath(strings.TrimPrefix(step.Text("to"), "@artifact"))
					at := cleanPath(path.Join(from, strings.TrimPrefix(dir, to)))
					if shared := sharedFolders(near, name); a.Text("name") == artifact && medium.Within(dir, to) && shared > closest && exists(s.fsys, at) {
						origin, closest = at, shared
					}
				}
			}
		}
	}
	return origin
}

// entryOf returns the entry by which a Kustomization applies a file or folder; "" if it does not. For a folder
// with no kustomization, Flux makes one that lists the files under it, and the outermost folders that have their own.
func (s *snapshot) entryOf(p pointer, name string) string {
	switch {
	case slices.Contains(p.components, name):
		return p.dir
	case !medium.Within(name, p.dir) || !fs.ValidPath(name):
		return ""
	}
	for dir := name; dir != p.dir; {
		dir = path.Dir(dir)
		if s.hasKustomization(dir) {
			return ""
		}
	}
	return name
}

// owners returns a Kustomization as each cluster has it.
func (s *snapshot) owners(p pointer) []*resource {
	key := p.doc.String()
	if s.resolving[key] {
		return []*resource{{Doc: p.doc, unit: unit{entry: p.doc.File}, reads: reads{p.doc.File: true}}}
	}
	s.resolving[key] = true
	defer delete(s.resolving, key)
	return s.resources(p.doc)
}
