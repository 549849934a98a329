package removal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
)

const stillShipped = "the current release ships it"

// Orphan is a live object that the release seems to have dropped.
type Orphan struct {
	Live object.Object
	// Listed means that the release's inventory has this very object.
	Listed bool
	// Helm holds what Helm may call the release, as NAMESPACE/NAME.
	Helm []string
	// OtherHelm is another Helm release whose stored manifest or hooks have the object, or "".
	OtherHelm string
	// Adoptable means that an operator's code may have taken it over.
	Adoptable  bool
	Dependents Dependents
}

// WhyKeepObject judges the deletion of a live object.
func (p *Past) WhyKeepObject(o Orphan) string {
	switch {
	case p.Unread != "":
		return p.Unread
	case len(p.Current) > 0:
		return stillShipped
	}
	all := p.ownersOf(o.Live)
	return cmp.Or(p.whyClaimed(o, all), p.whyForeign(o, all), WhyKeepAnywhere(o.Live, o.Adoptable), p.whyInUse(o.Live, all), o.Dependents.WhyKeep(o.Live))
}

// WhyKeepAnywhere judges the deletion of an object by what holds in every cluster, so a manifest will do.
func WhyKeepAnywhere(o object.Object, adoptable bool) string {
	switch {
	case o.HoldsData():
		return "it holds data"
	case adoptable:
		return "an operator may have adopted it"
	case cvo.CreateOnly(o):
		return "it is create-only"
	case o.Annotation("helm.sh/resource-policy") == "keep":
		return "its resource policy is keep"
	case builtin.Lookup(o.GVK()) == nil && !isPlainSetting(o.ID()):
		return "deleting a custom resource may delete data"
	}
	return ""
}

// whyClaimed looks for another release or owner.
func (p *Past) whyClaimed(o Orphan, all owners) string {
	for _, by := range all {
		if other, ok := strings.CutPrefix(by.Manager(), ManagerPrefix); ok && by.role != self {
			return "the release " + other + " applies it too"
		}
	}
	other := o.OtherHelm
	if name := o.Live.Annotation(object.HelmReleaseName); name != "" {
		if release := o.Live.Annotation(object.HelmReleaseNamespace) + "/" + name; !slices.Contains(o.Helm, release) {
			other = release
		}
	}
	if other != "" {
		return "it belongs to the Helm release " + other
	}
	for _, ref := range o.Live.Items("metadata", "ownerReferences") {
		path := object.Path{"metadata", "ownerReferences", "uid=" + ref.Text("uid")}
		named := Has(p.Applied, path) || slices.ContainsFunc(p.Versions, func(v Version) bool { return Has(v.Written, path) })
		if !named && ref.Kind() != "ClusterVersion" {
			return ref.Kind() + " " + ref.Text("name") + " owns it"
		}
	}
	return ""
}

// whyForeign asks for evidence that the cluster got the object from the release.
func (p *Past) whyForeign(o Orphan, all owners) string {
	if o.Listed || p.Applied != nil {
		return ""
	}
	matched, telling := false, false
	for _, v := range p.Versions {
		paths, whole := p.matches(o.Live, v)
		matched, telling = matched || whole, telling || len(paths) > 0
	}
	switch {
	case !matched:
		return "this one is not the object that a release shipped"
	case slices.ContainsFunc(all, p.appliesReleases):
		return ""
	case slices.ContainsFunc(all, func(by owner) bool { return !by.isBookkeeper() }):
		return "it was " + writtenBy(all.named(unrelatedManager, previousApplier)) + ", which is not known to apply the release"
	case !telling && !p.Recorded:
		return "only its name matches an object that a release shipped"
	}
	return ""
}

// appliesReleases is stricter than the role: whoever creates an object holds all of it.
func (p *Past) appliesReleases(by owner) bool {
	if !mayApply(by.Owner) {
		return false
	}
	switch by.Manager() {
	case "kubectl", "argocd-controller", "kustomize-controller", "helm-controller":
		return true
	}
	return appliesManifests(by.Owner) || p.isApplier(by.Manager())
}

// whyInUse looks for a value that is not the release's.
func (p *Past) whyInUse(live object.Object, all owners) string {
	fresh := p.Applied
	if len(p.Versions) > 0 {
		fresh = p.Versions[len(p.Versions)-1].Stored
	}
	for path, value := range leaves(withoutGenerated(live, fresh), p.Shape) {
		if isEmpty(value) || isBookkeeping(path) || path.HasPrefix("metadata", "ownerReferences") {
			continue
		}
		writers := all.of(path)
		shipped := p.shipped(path, value) || holds(p.Applied, path, value)
		others := slices.DeleteFunc(slices.Clone(writers), func(by owner) bool {
			// Whoever applies a field beside the release's own manager still wants it.
			isOtherApplier := p.Applied != nil && by.Operation() == ownership.Apply
			return by.role == self || by.isBookkeeper() || shipped && !isOtherApplier && p.appliesReleases(by)
		})
		switch {
		case len(others) > 0:
			return path.String() + " was " + writtenBy(others.named(unrelatedManager, previousApplier))
		case p.isShared(path):
			return path.String() + " has values that others wrote"
		// On a tracked object, what nobody owns came from the server's defaults or admission.
		case len(writers) == 0 && !shipped && (len(all) == 0 || isData(path)):
			return "no known release shipped " + path.String()
		}
	}
	return ""
}

func isData(path object.Path) bool { return path.HasPrefix("data") || path.HasPrefix("binaryData") }

// WhyKeepUnset judges an edit that clears a field by shipping it with an empty value, which fresh installs then get too.
func WhyKeepUnset(id object.ID, path object.Path, value any) string {
	if value != "" || len(path) < 2 {
		return ""
	}
	switch parent := path[len(path)-2]; {
	case isData(path) && (id.Is("", "ConfigMap") || id.IsSecret()), slices.Contains(path, "env"):
		return "fresh installs would get the key too, as an empty file or variable; the program that reads it must treat that as unset"
	case parent == "nodeSelector" || parent == "selector" || parent == "matchLabels":
		return "fresh installs would get the key too, with an empty value, and would select by it"
	}
	return ""
}

// SameApplication reports whether a source is plainly the application of an inventory. Two that both
// go by the default release name would prune each other, and may well have some objects in common.
func SameApplication(inventory, source []object.ID) bool {
	telling := func(ids []object.ID) map[object.ID]bool {
		set := map[object.ID]bool{}
		for _, id := range ids {
			if !id.IsNamespace() && id.Name != "default" {
				set[id] = true
			}
		}
		return set
	}
	before, after, shared := telling(inventory), telling(source), 0
	for id := range after {
		if before[id] {
			shared++
		}
	}
	return 2*shared > len(before) || 2*shared == len(before) && shared == len(after)
}
