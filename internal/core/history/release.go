package history

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// DefaultNamespace is where a release is installed unless the user says otherwise.
// It is not "default", which would skip SCC admission.
const DefaultNamespace = "example"

// WorkingTreeName is the name of a working tree that no tag has released.
const WorkingTreeName = "working-tree"

// Format is how a release is packaged. It picks the default applier.
type Format string

// The formats. A kustomization is Plain once built.
const (
	Plain   Format = "manifests"
	Payload Format = "payload"
	Chart   Format = "chart"
	Bundle  Format = "bundle"
)

// Role is what a manifest is to its release.
type Role int

// The roles.
const (
	// Regular is any manifest that the release's applier applies.
	Regular Role = iota
	// Operand is in a payload's operands/ or in --operands, applied by an operator with library-go.
	Operand
	// ChartCRD is in a chart's crds/.
	ChartCRD
	// Hook is a Helm hook.
	Hook
	// Embedded is derived from an operator bundle's ClusterServiceVersion.
	Embedded
)

// Manifest is one object of a release. Its File is relative to the release's root.
type Manifest struct {
	manifest.Doc
	Role Role
	// Generated lists the fields that a template fills anew, from chance or the
	// clock, each time it is rendered. They hold repeatable stand-ins.
	Generated []object.Path
	// Revised lists those of them that only follow the release's revision.
	Revised []object.Path
}

// Random lists the generated fields that come from chance or the clock.
func (m Manifest) Random() []object.Path {
	return slices.DeleteFunc(slices.Clone(m.Generated), func(p object.Path) bool {
		return slices.ContainsFunc(m.Revised, func(revised object.Path) bool { return slices.Equal(p, revised) })
	})
}

// Last returns the manifest that has the last word on an object; the zero value if there is none.
func Last(manifests []Manifest) Manifest {
	if len(manifests) == 0 {
		return Manifest{}
	}
	return manifests[len(manifests)-1]
}

// Objects returns the object of each manifest.
func Objects(manifests []Manifest) []object.Object {
	objects := make([]object.Object, len(manifests))
	for i, m := range manifests {
		objects[i] = m.Object
	}
	return objects
}

// NamedAnew reports whether each rendering or create names a new object. In a replay they all share one name.
func (m Manifest) NamedAnew() bool {
	return m.Object.Name() == "" || slices.ContainsFunc(m.Generated, func(p object.Path) bool { return p.HasPrefix("metadata", "name") })
}

// Release is one version of the software, as it is packaged: a chart is not yet rendered.
type Release struct {
	// Name is the directory, tag or chart version.
	Name   string
	Format Format
	// ChartName and ChartVersion are those in a chart's metadata.
	ChartName, ChartVersion string
	// Origin says where the release came from, for messages.
	Origin string
	// Dir is the root on disk, as the user gave it; "" if the release is not on disk.
	Dir string
	// RepoPath is the root's slash-separated path in its git repository, if any.
	RepoPath string
	// WorkingTree marks the state on disk, which sorts last. A clean checkout of a tag has the tag's name.
	WorkingTree bool
	// Date is the Unix time of a tag's commit; 0 for any other release.
	Date int64
	// Unmerged marks a tag that the working tree does not descend from, such as a patch on a release branch.
	Unmerged bool

	// Manifests are the objects of a release that is not a chart, in order. Namespaces are as written.
	Manifests []Manifest
	// Template makes the manifests where they depend on values or on the cluster; nil otherwise.
	Template Template
	// AppVersion is that of the application which a chart installs.
	AppVersion string
	// Previous names the versions that declare a hop to this one; nil if the source declares no hops.
	Previous []string

	// Follows names the OpenShift release by whose rules a working tree is applied; "" if its own name tells.
	Follows string
	// Partial are the operator's assets that its code completes, and that are therefore not replayed.
	Partial []PartialAsset
	// Unselected are the delete manifests that the cluster-version operator passes over.
	Unselected []Unselected

	// SkippedFiles counts the files that are plainly not manifests.
	SkippedFiles int
	// Unread names the files that may hold objects and were not read, each with the reason.
	// While there is one, nothing shows that the release does not ship an object.
	Unread []manifest.Error
	// Warnings are faults that Kubernetes tolerates, such as duplicate keys.
	Warnings []manifest.Error
}

// PartialAsset is a file of an operator's assets that is no whole object.
type PartialAsset struct {
	File, Why string
	// Kinds and Names are those that its text spells out.
	Kinds, Names []string
}

// Unselected is a manifest that does not apply to the cluster.
type Unselected struct {
	manifest.Doc
	// Why completes the sentence "It is not read, as …".
	Why string
}

// RulesOf returns the name whose version says which OpenShift release's rules apply.
func (r *Release) RulesOf() string { return cmp.Or(r.Follows, r.Name) }

// OnDisk returns a position in the release with its file as the user would open it.
func (r *Release) OnDisk(p object.Position) object.Position {
	if r.Dir != "" && !strings.Contains(p.File, "://") {
		p.File = filepath.Join(r.Dir, filepath.FromSlash(p.File))
	}
	return p
}

// Anchor returns a line that stands for the release as a whole; nil if it has none.
func (r *Release) Anchor() *object.Position {
	if r.Format == Chart {
		return &object.Position{File: "Chart.yaml", Line: 1}
	}
	if len(r.Manifests) == 0 {
		return nil
	}
	position, _ := r.Manifests[0].Locate(nil)
	return &position
}
