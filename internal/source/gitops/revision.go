package gitops

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
	"github.com/vestige-k8s/vestige/internal/source/kustomize"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// Revision is a HelmRelease or an Application as one commit declares it.
type Revision struct {
	// Commit is the first that declared it so; nil for the working tree.
	Commit *gitrepo.Commit
	// Until is the date of the commit that replaced it; zero if none has.
	Until time.Time
	ID    object.ID
	// File declares it. Entry is the overlay that it is built by, or else the file.
	File, Entry string
	Settings
	// Unread is what it needs and the repository does not give.
	Unread  []finding.Unread
	Notices []string
	// Secrets are the texts that Secrets gave to its values.
	Secrets []string
	// Err says why it cannot be replayed. It is a history.BrokenError if its tool could not deploy it either.
	Err error

	// Release and Values are set by Load.
	Release *history.Release
	Values  history.Values
	// SkipSchema is for a past revision whose schema only the Helm of its day took.
	SkipSchema bool

	resource *resource
	parts    []*part
	gaps     []gap
	reads    reads
	// chain tells the installs of one file apart, and depth counts the commits from the newest.
	chain []string
	depth int
	// print is equal for two revisions that deploy the same.
	print [sha256.Size]byte
}

// Settings say how the tool deploys a revision.
type Settings struct {
	Tool finding.Tool
	// Namespace is "" if the repository does not tell.
	ReleaseName, Namespace string
	Prune, ReuseValues     bool
	// Cascades means that deleting the declaration deletes what it deployed.
	Cascades    bool
	Suspended   bool
	KubeVersion string
	APIVersions []string
	ArgoCD      applier.ArgoCD
	Flux        applier.Flux

	PostRenderers       []types.Kustomization
	Labels, Annotations map[string]string
}

// Version is the chart's as far as it is known, or else the source's revision.
func (r *Revision) Version() string {
	if r.Release != nil && r.Release.ChartVersion != "" {
		return r.Release.ChartVersion
	}
	if len(r.parts) == 0 {
		return ""
	}
	return r.parts[0].From.Version
}

// Line returns the line of a field of the declaration, or the nearest one.
func (r *Revision) Line(field ...string) object.Position {
	if r.resource != nil {
		if line := r.resource.line(field); line.File != kustomize.OverlayFile {
			return line
		}
	}
	return object.Position{File: r.File, Line: 1}
}

// line takes a field that a Kustomization's patch sets to be on that Kustomization.
func (r *resource) line(field object.Path) object.Position {
	if line, ok := r.patchLine(field); ok {
		return line
	}
	line, _ := r.Locate(field)
	if line.File == kustomize.OverlayFile && r.unit.owner != nil {
		return r.unit.owner.line(object.Path{"spec", "patches"})
	}
	return line
}

func (r *resource) errorf(field object.Path, format string, args ...any) error {
	return &manifest.Error{Position: r.line(field), Cause: fmt.Sprintf(format, args...)}
}

// specOf decodes a resource's spec. A field of the wrong type is one that the API server refuses.
func specOf[T any](r *resource) (spec T, err error) {
	if r.err != nil {
		return spec, r.err
	}
	text, err := json.Marshal(r.Object["spec"])
	if err == nil {
		err = json.Unmarshal(text, &spec)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := object.Path{"spec"}
		for name := range strings.FieldsFuncSeq(wrong.Field, func(r rune) bool { return r == '.' }) {
			field = append(field, strings.ToLower(name[:1])+name[1:])
		}
		kind, _, _ := strings.Cut(wrong.Value, " ")
		return spec, history.Broken(r.errorf(field, "%s cannot be of the type %s; if it is text, put it in quotes", field, kind))
	}
	return spec, err
}

// revisions returns what a file declares, once for each way in which that reaches a cluster.
func (s *snapshot) revisions(name string) (found []*Revision) {
	if known, ok := s.declared[name]; ok {
		return known
	}
	if err := s.file(name).fault(name); err != nil {
		found = append(found, s.unparsed(name, err))
	}
	for _, doc := range s.file(name).declarations(name) {
		for _, built := range s.resources(doc) {
			for _, res := range s.expand(built) {
				r := s.declare(name, res)
				if !slices.ContainsFunc(found, r.is) {
					found = append(found, r)
				}
			}
		}
	}
	s.declared[name] = found
	return found
}

func (r *Revision) is(other *Revision) bool {
	return r.ID == other.ID && slices.Equal(r.chain, other.chain)
}

// unparsed stands for whatever a file declares that cannot be read. A template also changes with its chart's values.
func (s *snapshot) unparsed(name string, err error) *Revision {
	r := &Revision{Commit: s.commit, File: name, Entry: name, Err: history.Broken(err), chain: []string{name}, reads: reads{name: true}}
	if chart, _, isTemplate := strings.Cut("/"+name, "/templates/"); isTemplate {
		r.Err = fmt.Errorf("%s is a chart's template, and what those declare is not checked", name)
		for _, values := range s.mentioning() {
			r.reads[values] = path.Dir(values) == cleanPath(chart)
		}
		maps.DeleteFunc(r.reads, func(other string, used bool) bool { return !used && other != name })
	}
	s.seal(r)
	return r
}

func (s *snapshot) declare(name string, res *resource) *Revision {
	r := &Revision{
		Commit: s.commit, ID: res.Object.ID(), File: name, Entry: res.unit.entry,
		resource: res, gaps: slices.Clone(res.gaps), Secrets: slices.Clone(res.secrets), reads: maps.Clone(res.reads), chain: res.unit.chain(),
	}
	if r.ID.Group == helmGroup {
		r.Err = s.declareHelmRelease(r)
	} else {
		r.Err = s.declareApplication(r)
	}
	s.seal(r)
	return r
}

// seal takes a revision's print, and lists the gaps that matter to it.
func (s *snapshot) seal(r *Revision) {
	deployed, _ := json.Marshal([]any{r.Settings, r.parts})
	sum := sha256.New()
	sum.Write(deployed)
	// Flux decrypts any object, and so a HelmRelease's own values.
	if strings.Contains(string(deployed), sopsMark) {
		r.addGap("a value in "+r.File, whyEncrypted, "")
	}
	for _, g := range r.gaps {
		if strings.Contains(string(deployed), g.standIn) || r.Err != nil {
			r.Unread = append(r.Unread, g.Unread)
			sum.Write([]byte(g.sealed))
		}
	}
	if r.Err != nil {
		// Nothing says which of these files matter.
		for _, name := range slices.Sorted(maps.Keys(r.reads)) {
			sum.Write(cmp.Or(s.file(name), &file{}).data)
		}
	}
	r.Unread = finding.SortUnread(r.Unread)
	sum.Sum(r.print[:0])
}

// under returns the revisions that are declared or built under any of the paths.
func (s *snapshot) under(paths []string) (found []*Revision) {
	isUnder := func(name string) bool {
		return slices.ContainsFunc(paths, func(dir string) bool { return medium.Within(name, dir) })
	}
	builtUnder := func(u unit) bool {
		for ; !isUnder(u.entry); u = u.owner.unit {
			if u.owner == nil {
				return false
			}
		}
		return true
	}
	onlyFiles := !slices.ContainsFunc(paths, func(name string) bool { return s.file(name) == nil || !s.file(name).mayDeclare() })
	names := paths
	if !onlyFiles {
		names = s.mentioning()
	}
	for _, name := range names {
		if !s.file(name).mayDeclare() || !isUnder(name) && !slices.ContainsFunc(s.unitsOf(name), builtUnder) {
			continue
		}
		for _, r := range s.revisions(name) {
			if (isUnder(name) || r.resource != nil && builtUnder(r.resource.unit)) && !slices.ContainsFunc(found, r.is) {
				found = append(found, r)
			}
		}
	}
	return found
}
