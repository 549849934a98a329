package gitops

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

type helmReleaseSpec struct {
	Chart                                          struct{ Spec helmChartSpec }
	ChartRef                                       *sourceRef
	ReleaseName, TargetNamespace, StorageNamespace string
	Suspend                                        bool
	Install                                        struct {
		action
		ServerSideApply *bool
		SkipCRDs        bool
	}
	Upgrade struct {
		action
		ServerSideApply, ChartNameChangeStrategy string
		Force, PreserveValues                    bool
	}
	ValuesFrom     []reference
	Values         history.Values
	CommonMetadata struct{ Labels, Annotations map[string]string }
	PostRenderers  []struct {
		Kustomize struct {
			Patches []types.Patch
			Images  []types.Image
		}
	}
}

// action is what the settings of an install and an upgrade have in common.
type action struct {
	CRDs                                                        string
	DisableHooks, DisableTakeOwnership, DisableSchemaValidation bool
}

type helmChartSpec struct {
	Chart, Version, ReconcileStrategy string
	SourceRef                         sourceRef
	ValuesFiles                       []string
	IgnoreMissingValuesFiles          bool
}

type sourceRef struct{ Kind, Name, Namespace string }

// sourceSpec is that of a HelmRepository, an OCIRepository or a GitRepository.
type sourceSpec struct {
	URL      string
	Insecure bool
	Ref      struct{ Branch, Tag, SemVer, Name, Commit, Digest string }
}

func (s *snapshot) declareHelmRelease(r *Revision) error {
	r.Tool = finding.Flux
	spec, err := specOf[helmReleaseSpec](r.resource)
	if err != nil {
		return err
	}
	r.Settings = spec.settings(r.resource.Object)
	p := &part{ReleaseName: r.ReleaseName, SkipSchema: spec.Upgrade.DisableSchemaValidation}
	r.parts = []*part{p}
	if spec.ChartRef == nil {
		err = s.declareChart(r, r.resource, spec.Chart.Spec, object.Path{"spec", "chart", "spec"})
	} else {
		err = s.declareChartRef(r, *spec.ChartRef)
	}
	if err != nil {
		return err
	}
	inline := layer{Values: spec.Values, line: r.resource.under("spec", "values")}
	var winners []layer
	first := len(p.Layers)
	for _, ref := range spec.ValuesFrom {
		// As in ChartValuesFromReferences, a targetPath is set over the inline values, which then come once more.
		earlier := p.Layers[first:]
		if ref.TargetPath != "" {
			p.Layers = append(p.Layers, inline)
		}
		if err := s.addValuesFrom(r, ref); err != nil {
			return err
		}
		if ref.TargetPath != "" && p.Layers[len(p.Layers)-1].reachesInline(spec.Values, earlier) {
			winners = append(winners, p.Layers[len(p.Layers)-1])
		}
	}
	p.Layers = slices.Concat(p.Layers, []layer{inline}, winners)
	return nil
}

// reachesInline reports whether a targetPath changes the inline values themselves. Flux's
// merge shares their lists with its result, and each of their maps that no earlier layer has.
func (l layer) reachesInline(inline history.Values, earlier []layer) bool {
	own, _ := l.over(history.Values{})
	var key object.Path
	for node := map[string]any(own); l.Set != "" && len(node) == 1; node = object.Object(own).Map(key...) {
		key = key.Child(slices.Collect(maps.Keys(node))...)
	}
	if len(key) == 0 {
		return false
	}
	if object.Object(own).List(key...) != nil && object.Object(inline).List(key...) != nil {
		return true
	}
	parent := key[:len(key)-1]
	return len(parent) > 0 && object.Object(inline).Map(parent...) != nil && !slices.ContainsFunc(earlier, func(other layer) bool {
		values, _ := other.over(history.Values{})
		return object.Object(values).Map(parent...) != nil
	})
}

func (spec helmReleaseSpec) settings(o object.Object) Settings {
	name := o.Name()
	if spec.TargetNamespace != "" {
		name = spec.TargetNamespace + "-" + name
	}
	s := Settings{
		Tool: finding.Flux, ReleaseName: shortened(cmp.Or(spec.ReleaseName, name)), Namespace: cmp.Or(spec.TargetNamespace, o.Namespace()),
		ReuseValues: spec.Upgrade.PreserveValues, Suspended: spec.Suspend, Cascades: true,
		Labels: spec.CommonMetadata.Labels, Annotations: spec.CommonMetadata.Annotations,
		Flux: applier.Flux{
			Force: spec.Upgrade.Force, InstallCRDs: spec.Install.CRDs, UpgradeCRDs: spec.Upgrade.CRDs, InstallServerSide: spec.Install.ServerSideApply,
			DisableTakeOwnership: spec.Upgrade.DisableTakeOwnership, DisableHooks: spec.Upgrade.DisableHooks,
			RenameInPlace: spec.Upgrade.ChartNameChangeStrategy == "InPlaceUpdate",
			Target:        cmp.Or(spec.StorageNamespace, o.Namespace()),
		},
	}
	if spec.Install.SkipCRDs && spec.Install.CRDs == "" {
		s.Flux.InstallCRDs = "Skip"
	}
	if o.GVK().Version != "v2" {
		// The controllers that served the beta APIs ran Helm 3.
		s.Flux.InstallServerSide = new(false)
	}
	if method := spec.Upgrade.ServerSideApply; method == "enabled" || method == "disabled" {
		s.Flux.UpgradeServerSide = new(method == "enabled")
	}
	for _, renderer := range spec.PostRenderers {
		s.PostRenderers = append(s.PostRenderers, types.Kustomization{Patches: renderer.Kustomize.Patches, Images: renderer.Kustomize.Images})
	}
	return s
}

// shortened fits a name into Helm's limit, as helm-controller does.
func shortened(name string) string {
	const longest, hashLength = 53, 12
	if len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%s-%x", name[:longest-hashLength-1], sha256.Sum256([]byte(name)))[:longest]
}

// sourceOf finds the source that a resource names at a field.
func (s *snapshot) sourceOf(r *Revision, from *resource, ref sourceRef, field object.Path) (*resource, error) {
	if ref.Name == "" {
		return nil, from.errorf(field, "it names no source for its chart; if it is a patch, no kustomization here uses it")
	}
	id := object.ID{Group: sourceGroup, Kind: ref.Kind, Namespace: cmp.Or(ref.Namespace, from.Object.Namespace()), Name: ref.Name}
	found, err := s.find(from, id, r.reads)
	switch {
	case err != nil:
		return nil, err
	case found != nil:
		r.gaps = append(r.gaps, found.gaps...)
		return found, nil
	}
	return nil, from.errorf(field, "the repository does not hold %s", id)
}

func (s *snapshot) declareChartRef(r *Revision, ref sourceRef) error {
	field := object.Path{"spec", "chartRef"}
	if ref.Kind != "OCIRepository" && ref.Kind != "HelmChart" {
		return r.resource.errorf(field, "only the cluster has a chart of the kind %s", ref.Kind)
	}
	source, err := s.sourceOf(r, r.resource, ref, field)
	if err != nil {
		return err
	}
	if ref.Kind == "HelmChart" {
		spec, err := specOf[helmChartSpec](source)
		if err != nil {
			return err
		}
		return s.declareChart(r, source, spec, object.Path{"spec"})
	}
	spec, err := specOf[sourceSpec](source)
	p, at := r.parts[0], object.Path{"spec", "ref"}
	p.From = origin{Repository: strings.TrimSuffix(spec.URL, "/"), PlainHTTP: spec.Insecure}
	switch {
	case spec.Ref.Digest != "":
		p.From.Version, p.From.Image, at = spec.Ref.Tag, "@"+spec.Ref.Digest, at.Child("digest")
	case spec.Ref.SemVer != "":
		p.From.Repository, p.From.Chart = path.Split(p.From.Repository)
		p.From.Version, at = spec.Ref.SemVer, at.Child("semver")
	default:
		p.From.Version, at = cmp.Or(spec.Ref.Tag, "latest"), at.Child("tag")
		p.From.Image = ":" + p.From.Version
	}
	p.line = source.line(at)
	return err
}

// declareChart reads the spec of a HelmChart, which lies at a field of a resource.
func (s *snapshot) declareChart(r *Revision, in *resource, chart helmChartSpec, field object.Path) error {
	p, ref := r.parts[0], chart.SourceRef
	p.line = in.line(field.Child("version"))
	if ref.Kind == "Bucket" {
		return in.errorf(field.Child("sourceRef"), "a chart in a Bucket cannot be read")
	}
	source, err := s.sourceOf(r, in, ref, field.Child("sourceRef"))
	if source == nil && ref.Kind == "GitRepository" && ref.Name == bootstrapSource {
		source, err = &resource{}, nil
	}
	if err != nil {
		return err
	}
	spec, err := specOf[sourceSpec](source)
	if err != nil {
		return err
	}
	p.From = origin{Repository: spec.URL, Chart: chart.Chart, Version: chart.Version, PlainHTTP: spec.Insecure}
	if ref.Kind == "GitRepository" {
		revision := cmp.Or(spec.Ref.Commit, spec.Ref.Name, spec.Ref.SemVer, spec.Ref.Tag, spec.Ref.Branch)
		p.From, p.line = s.gitOrigin(spec.URL, revision, cleanPath(chart.Chart)), in.line(field.Child("chart"))
		for _, key := range [...]string{"tag", "semver", "name", "commit"} {
			if source.Object.Text("spec", "ref", key) != "" {
				p.line = source.line(object.Path{"spec", "ref", key})
			}
		}
		if err := s.weigh(r, p, chart.ReconcileStrategy != "Revision"); err != nil {
			return err
		}
	}
	for _, name := range chart.ValuesFiles {
		if err := s.addFile(r, p, p.From.at(cleanPath(name)), layer{Optional: chart.IgnoreMissingValuesFiles}); err != nil {
			return err
		}
	}
	// source-controller packages the chart with these as its defaults.
	p.Defaults, p.Layers = p.Layers, nil
	return nil
}

func (s *snapshot) addValuesFrom(r *Revision, ref reference) error {
	c, err := s.contentsOf(r.resource, ref, r.reads)
	if err != nil {
		return err
	}
	p, key := r.parts[0], cmp.Or(ref.ValuesKey, "values.yaml")
	text, hasKey := c.data[key]
	switch {
	case strings.Contains(text, sopsMark):
		c.why, c.sealed = whyEncrypted, text
	case c.why != "" || hasKey:
	case ref.Optional:
		r.Notices = append(r.Notices, fmt.Sprintf("The repository has no %s in %s, which is optional, so it is taken to be absent.", key, c.id))
		return nil
	default:
		return history.Broken(r.resource.errorf(object.Path{"spec", "valuesFrom"}, "%s has no key %s", c.id, key))
	}
	if c.why != "" {
		r.gaps = append(r.gaps, gap{Unread: finding.Unread{What: "the values in " + c.id.String(), Why: c.why}, sealed: c.sealed})
		if ref.TargetPath != "" {
			p.Layers = append(p.Layers, layer{Set: ref.TargetPath + "=" + standInFor(key)})
		}
		return nil
	}
	r.gaps, r.Secrets = append(r.gaps, c.resource.gaps...), append(r.Secrets, c.resource.secrets...)
	l := layer{line: s.linesIn(c.resource, key, text)}
	if ref.TargetPath != "" {
		l = setLayer(ref, text, l.line)
	} else {
		l.Values, err = parseValues(l.line(nil), text)
	}
	if own, _ := l.over(history.Values{}); ref.Kind == "Secret" {
		r.Secrets = append(r.Secrets, textsIn(map[string]any(own))...)
	}
	p.Layers = append(p.Layers, l)
	return err
}

// setLayer follows ReplacePathValue in Flux's chartutil.
func setLayer(ref reference, text string, line locator) layer {
	l := layer{AsString: true, line: func(object.Path) object.Position { return line(nil) }}
	switch {
	case ref.Literal:
		text = escapeSet(text)
	case len(text) > 0 && text[0] == text[len(text)-1] && strings.ContainsAny(text[:1], `'"`):
		text = strings.Trim(text, `'"`)
	default:
		l.AsString = false
	}
	l.Set = ref.TargetPath + "=" + text
	return l
}
