package gitops

import (
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Redeployed returns the declarations among plain manifests that a later release removes, or gives another chart, version or values.
func Redeployed(before, after []history.Manifest) []object.ID {
	old := deployedBy(before)
	if len(old) == 0 {
		return nil
	}
	now := deployedBy(after)
	maps.DeleteFunc(old, func(id object.ID, texts []string) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !slices.Contains(now[id], text) })
	})
	return slices.SortedFunc(maps.Keys(old), func(a, b object.ID) int { return strings.Compare(a.String(), b.String()) })
}

// deployedBy returns a text for what each declaration deploys. A folder of overlays may hold several of one name.
func deployedBy(manifests []history.Manifest) map[object.ID][]string {
	byName := map[[2]string][]object.Object{}
	for _, m := range manifests {
		key := [2]string{m.Object.Kind(), m.Object.Name()}
		byName[key] = append(byName[key], m.Object)
	}
	texts := map[object.ID][]string{}
	for _, m := range manifests {
		id, spec := m.Object.ID(), m.Object.Map("spec")
		if !isDeclaration(id) {
			continue
		}
		chosen := []any{spec.Without("chart", "spec", "interval").Get("chart"), spec.Get("template", "spec", "source"), spec.Get("template", "spec", "sources")}
		for key := range strings.FieldsSeq("chartRef values valuesFrom postRenderers releaseName targetNamespace storageNamespace source sources destination generators templatePatch") {
			chosen = append(chosen, spec[key])
		}
		for _, ref := range append(spec.Items("valuesFrom"), spec.Map("chartRef"), spec.Map("chart", "spec", "sourceRef")) {
			for _, o := range byName[[2]string{ref.Text("kind"), ref.Text("name")}] {
				chosen = append(chosen, o["data"], o["stringData"], o.Get("spec", "url"), o.Get("spec", "ref"), o.Get("spec", "chart"), o.Get("spec", "version"), o.Get("spec", "valuesFiles"))
			}
		}
		texts[id] = append(texts[id], finding.Text(chosen))
	}
	return texts
}
