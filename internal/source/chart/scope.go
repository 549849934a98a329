package chart

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	anychart "helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// scope is what the dot holds at the top of a template.
type scope = map[string]any

// top returns what the scopes of a run are made from.
func (r *run) top() scope {
	env := r.job.env
	return scope{
		"Capabilities": r.job.capabilities,
		// Templates can change their values.
		"Values": common.Values(copyValues(r.job.coalesced)),
		"Release": map[string]any{
			"Name": env.Name, "Namespace": env.Namespace, "Service": "Helm",
			"IsInstall": !env.Upgrade, "IsUpgrade": env.Upgrade, "Revision": r.revision,
		},
	}
}

// filesType is the type of .Files, whose methods templates call. Helm hands it only to a template.
var filesType = sync.OnceValue(func() reflect.Type {
	files, _ := callInHelm(".Files", nil)
	return reflect.TypeOf(files)
})

// scopes returns the scope of each chart, in the order of a walk, as Helm's engine makes them.
func (r *run) scopes() (all []scope) {
	var add func(c *helmchart.Chart, parent scope) scope
	add = func(c *helmchart.Chart, parent scope) scope {
		// It fails only for a type that is no chart.
		accessor, _ := anychart.NewAccessor(c)
		metadata, files, subcharts := accessor.MetadataAsMap(), map[string][]byte{}, map[string]any{}
		metadata["IsRoot"] = c.IsRoot()
		for _, f := range c.Files {
			files[f.Name] = f.Data
		}
		s := scope{
			"Chart": metadata, "Files": reflect.ValueOf(files).Convert(filesType()).Interface(), "Subcharts": subcharts,
			"Release": parent["Release"], "Capabilities": parent["Capabilities"], "Values": common.Values{},
		}
		if c.IsRoot() {
			s["Values"] = parent["Values"]
		} else if values, err := common.Values(parent).Table("Values." + c.Name()); err == nil {
			s["Values"] = values
		}
		all = append(all, s)
		for _, sub := range c.Dependencies() {
			subcharts[sub.Name()] = add(sub, s)
		}
		return s
	}
	add(r.job.enabled, r.top())
	return all
}

// snapshot returns a test of whether the scopes still hold what they do now.
func (r *run) snapshot(scopes []scope) (unchanged func() bool) {
	before := make([]scope, len(scopes))
	for i, s := range scopes {
		before[i] = maps.Clone(s)
		before[i]["Chart"], before[i]["Release"] = copyValue(s["Chart"]), copyValue(s["Release"])
	}
	values := object.Object(scopes[0]["Values"].(common.Values))
	same := func(was, now scope) bool {
		now = maps.Clone(now)
		delete(now, "Template")
		// A map that is still the same one costs nothing to compare.
		return reflect.DeepEqual(was, now)
	}
	return func() bool { return object.Equal(r.job.coalesced, values) && slices.EqualFunc(before, scopes, same) }
}
