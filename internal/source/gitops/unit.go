package gitops

import (
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/kustomize"
)

// unit is one way in which a file reaches a cluster. A base that two overlays use is in two.
type unit struct {
	// entry is the folder of the outermost kustomization, or the file itself.
	entry string
	// owner is the Kustomization by which Flux applies it; nil if the repository has none.
	owner *resource
}

// resource is an object as it reaches the cluster.
type resource struct {
	manifest.Doc
	unit  unit
	reads reads
	// set is the ApplicationSet that made it, if one did.
	set *resource
	// files are those that it was built from.
	files map[string]*file
	// gaps are the variables that could not be read.
	gaps []gap
	// secrets are the variables that came from a Secret.
	secrets []string
	// err says why it could not be built. Doc is then as written.
	err error
}

// chain returns the entries from the unit's own up to the cluster's, with the name of each Kustomization between them.
func (u unit) chain() []string {
	if u.owner == nil {
		return []string{u.entry}
	}
	return append([]string{u.entry, u.owner.Object.Name()}, u.owner.unit.chain()...)
}

// root is the entry that stands for the cluster.
func (u unit) root() string {
	chain := u.chain()
	return chain[len(chain)-1]
}

func (s *snapshot) hasKustomization(dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return s.files[path.Join(dir, name)] != nil })
}

// unitsOf returns the units that a file, or a kustomization's folder, is in.
func (s *snapshot) unitsOf(name string, below ...string) (units []unit) {
	s.index()
	for _, dir := range s.includers[name] {
		if !slices.Contains(below, dir) {
			units = append(units, s.unitsOf(dir, append(below, name)...)...)
		}
	}
	for _, p := range s.pointers {
		if entry := s.entryOf(p, name); entry != "" {
			for _, owner := range s.owners(p) {
				units = append(units, unit{entry, owner})
			}
		}
	}
	if len(units) == 0 {
		return []unit{{entry: name}}
	}
	return units
}

// resources returns what becomes of a file's object in each unit.
func (s *snapshot) resources(doc manifest.Doc) (found []*resource) {
	for _, u := range s.unitsOf(doc.File) {
		b := s.build(u)
		if b.err != nil {
			found = append(found, &resource{Doc: doc, unit: u, reads: b.readsOf(u, doc.File), err: b.err})
		}
		for _, built := range madeFrom(doc, b.docs) {
			r := s.substituted(u, b, built)
			r.reads[doc.File] = true
			found = append(found, r)
		}
	}
	return found
}

// madeFrom returns the built objects that a manifest or patch went into. A prefix or suffix may have changed the name.
func madeFrom(doc manifest.Doc, built []manifest.Doc) []manifest.Doc {
	id := doc.Object.ID()
	narrow := func(docs []manifest.Doc, test func(object.ID) bool) []manifest.Doc {
		return slices.DeleteFunc(slices.Clone(docs), func(d manifest.Doc) bool { return !test(d.Object.ID()) })
	}
	built = narrow(built, func(other object.ID) bool { return other.Is(id.Group, id.Kind) })
	for _, test := range []func(object.ID) bool{
		func(other object.ID) bool { return other == id },
		func(other object.ID) bool { return other.Name == id.Name },
		func(other object.ID) bool { return strings.Contains(other.Name, id.Name) },
	} {
		if found := narrow(built, test); len(found) > 0 {
			return found
		}
	}
	// A patch with a target may have any name.
	if isDeclaration(id) && !isWhole(doc.Object) {
		return built
	}
	return nil
}

// isWhole tells a declaration from a patch of one.
func isWhole(o object.Object) bool {
	return o.Get("spec", "chart", "spec", "sourceRef") != nil || o.Get("spec", "chartRef") != nil || o.Get("spec", "destination") != nil
}

// build is a unit's objects before their variables are filled in.
type build struct {
	docs []manifest.Doc
	err  error
	// files holds what it read.
	files map[string]*file
}

func (b *build) readsOf(u unit, more ...string) reads {
	r := reads{}
	for _, name := range slices.AppendSeq(more, maps.Keys(b.files)) {
		r[name] = true
	}
	if u.owner != nil {
		maps.Copy(r, u.owner.reads)
	}
	return r
}

func (s *snapshot) build(u unit) *build {
	overlay, err := s.overlayOf(u)
	if err != nil {
		return &build{err: err}
	}
	if f := s.file(u.entry); f != nil && overlay.CheckEmpty() != nil {
		return &build{docs: f.docs(u.entry), files: map[string]*file{u.entry: f}}
	}
	overlay.Resources = []string{u.entry}
	key, _ := json.Marshal(overlay)
	for _, known := range slices.Backward(s.repository.builds[string(key)]) {
		if s.holds(known.files) {
			return known
		}
	}
	used := reads{}
	release, err := kustomize.LoadOverlay(s.tree(used), s.repository.reader.Remote(s.ctx), overlay)
	b := &build{err: err, files: map[string]*file{}}
	if _, inFile := errors.AsType[*manifest.Error](err); inFile {
		b.err = history.Broken(err)
	}
	for name := range used {
		b.files[name] = s.file(name)
	}
	if err == nil {
		for _, m := range release.Manifests {
			b.docs = append(b.docs, m.Doc)
		}
	}
	s.repository.builds[string(key)] = append(s.repository.builds[string(key)], b)
	return b
}

func (s *snapshot) holds(files map[string]*file) bool {
	for name, f := range files {
		if s.file(name) != f {
			return false
		}
	}
	return true
}

// overlayOf returns what the owner's settings do to a unit.
func (s *snapshot) overlayOf(u unit) (types.Kustomization, error) {
	if u.owner == nil {
		return types.Kustomization{}, nil
	}
	spec, err := specOf[kustomizationSpec](u.owner)
	if err != nil {
		return types.Kustomization{}, err
	}
	k := types.Kustomization{Namespace: spec.TargetNamespace, NamePrefix: spec.NamePrefix, NameSuffix: spec.NameSuffix, Patches: targeted(spec.Patches)}
	for _, component := range spec.Components {
		if dir := path.Join(s.folderOf(u.owner.Doc), component); !spec.IgnoreMissingComponents || exists(s.fsys, dir) {
			k.Components = append(k.Components, dir)
		}
	}
	return k, nil
}

// targeted gives each patch its object as a target, so that it does not fail in a part of the folder that lacks it.
func targeted(patches []types.Patch) []types.Patch {
	for i, patch := range patches {
		if parsed, err := manifest.Parse("", []byte(patch.Patch)); patch.Target == nil && err == nil && len(parsed.Docs) == 1 {
			o, target := parsed.Docs[0].Object, &types.Selector{}
			target.Kind, target.Name = o.Kind(), o.Name()
			patches[i].Target = target
		}
	}
	return patches
}

// find returns the object that a resource refers to: from its own unit, else from the nearest that has one. It is nil if none has.
func (s *snapshot) find(from *resource, id object.ID, into reads) (*resource, error) {
	fits := func(r *resource) bool {
		other := r.Object.ID()
		return other.Name == id.Name && (other.Namespace == id.Namespace || other.Namespace == "" || id.Namespace == "")
	}
	inUnit := func(u unit) (found []*resource) {
		b := s.build(u)
		for _, doc := range b.docs {
			if other := doc.Object.ID(); other.Is(id.Group, id.Kind) && (other.Name == id.Name || strings.Contains(other.Name, "${")) {
				found = append(found, s.substituted(u, b, doc))
			}
		}
		return slices.DeleteFunc(found, func(r *resource) bool { return !fits(r) })
	}
	found := inUnit(from.unit)
	if len(found) == 0 {
		for _, name := range s.mentioning(id.Name) {
			if f := s.files[name]; kustomize.IsFileName(path.Base(name)) && id.Group == "" && f.generates(id.Name) {
				for _, u := range s.unitsOf(path.Dir(name)) {
					found = append(found, inUnit(u)...)
				}
			}
			for _, doc := range s.files[name].named(name, id) {
				found = append(found, slices.DeleteFunc(s.resources(doc), func(r *resource) bool { return !fits(r) })...)
			}
		}
	}
	return nearest(from, id, found, into)
}

// nearest prefers the same cluster, and then the nearest folder.
func nearest(from *resource, id object.ID, found []*resource, into reads) (*resource, error) {
	if len(found) == 0 {
		return nil, nil
	}
	closeness := func(r *resource) []int {
		return []int{sharedFolders(from.unit.root(), r.unit.root()), sharedFolders(from.unit.entry, r.unit.entry)}
	}
	slices.SortStableFunc(found, func(a, b *resource) int { return slices.Compare(closeness(b), closeness(a)) })
	best := found[0]
	maps.Copy(into, best.reads)
	for _, other := range found[1:] {
		if slices.Equal(closeness(other), closeness(best)) && slices.ContainsFunc([]string{"spec", "data", "stringData"}, func(key string) bool {
			return !object.Equal(best.Object[key], other.Object[key])
		}) {
			maps.Copy(into, other.reads)
			return nil, from.errorf(nil, "%s differs between %s and %s, and nothing says which of them this cluster has", id, best.unit.entry, other.unit.entry)
		}
	}
	return best, best.err
}

func sharedFolders(a, b string) (n int) {
	one, other := strings.Split(a, "/"), strings.Split(b, "/")
	for n < min(len(one), len(other)) && one[n] == other[n] {
		n++
	}
	return n
}
