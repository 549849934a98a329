package chart

import (
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// HelmInput is what Helm's own actions need to render a chart as it is rendered here.
type HelmInput struct {
	// Chart and Values are copies, which Helm may change.
	Chart  *helmchart.Chart
	Values map[string]any
	// Funcs are the stand-ins for chance and the clock.
	Funcs template.FuncMap
	// Capabilities is nil, for the cluster's own, unless the user described the cluster.
	Capabilities *common.Capabilities
}

// ForHelm returns the input for one of Helm's actions.
func (c *Chart) ForHelm(env history.Env) (HelmInput, error) {
	input := HelmInput{Chart: clone(c.root), Values: copyValues(env.Values), Funcs: new(standIns).funcs()}
	walk(input.Chart, func(sub *helmchart.Chart) {
		// Helm would fetch whatever the schema refers to.
		if _, err := compileSchema(sub.Schema); err != nil {
			sub.Schema = nil
		}
	})
	if len(env.APIVersions) > 0 || env.KubeVersion != "" {
		j, err := c.prepare(env)
		if err == nil {
			j, err = j.on(env.Upgrade, servedBy(j.visibleCRDs(env.Upgrade, &recorder{})))
		}
		if err != nil {
			return HelmInput{}, err
		}
		input.Capabilities = j.capabilities
	}
	return input, nil
}
