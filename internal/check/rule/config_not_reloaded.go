package rule

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

func configNotReloaded() Rule {
	with := func(mode, image string) string {
		web := exampleWeb()
		web.image, web.container = "images.example/web:"+image, "envFrom: [{configMapRef: {name: settings}}]"
		return documents("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {MODE: "+mode+"}\n", web.String())
	}
	return Rule{
		ID: "config-not-reloaded", Title: "A new setting does not reach the running pods", Severity: finding.Medium, Scope: LastHop,
		Why: "Pods are replaced only when their template changes, and get variables and subPath files only when they start. " +
			"The kubelet does update a whole volume, which the program may or may not read again, so that is low.",
		Fix:   "Put a checksum of the ConfigMap or Secret in an annotation of the pod template, so that the pods roll with it.",
		Fresh: with("fast", "2.0"), Passing: with("safe", "2.1"), Failing: with("safe", "2.0"),
		CheckHop: checkConfigNotReloaded,
	}
}

var reloads = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)reload`) })

// restartedByOthers reports whether something that the manifests do not show restarts a workload.
func (h *Hop) restartedByOthers(id object.ID) bool {
	// Operators add hashes of their operands' inputs, and OLM names the bundle in each pod.
	if role := h.After.manifest(id).Role; role == history.Operand || role == history.Embedded {
		return true
	}
	o := h.After.Objects[id]
	// A payload's build puts new digests in the place of its sources' images.
	if h.After.Release.Format == history.Payload && !strings.Contains(finding.Text(o.Get("spec", "template")), "@sha256:") {
		return true
	}
	for _, annotations := range [...]map[string]string{o.TextMap("metadata", "annotations"), o.TextMap("spec", "template", "metadata", "annotations")} {
		for key, value := range annotations {
			if value != "false" && (strings.Contains(key, "reloader.stakater.com/") || key == "wave.pusher.com/update-on-config-change") {
				return true
			}
		}
	}
	return false
}

// withoutComments leaves what a program reads of a file. One line may be a variable's value.
func withoutComments(text string) []string {
	lines := strings.Split(text, "\n")
	return slices.DeleteFunc(lines, func(line string) bool {
		line = strings.TrimSpace(line)
		return len(lines) > 1 && (line == "" || line == "#" || strings.HasPrefix(line, "# "))
	})
}

// changes reports whether the hop gives a setting another value. A random one is secret-regenerated.
func (h *Hop) changes(s setting) bool {
	was, is := valueOf(h.Before.Objects[s.source], s.key), valueOf(h.After.Objects[s.source], s.key)
	return was != is && h.After.has(s.source) && !h.redraws(s.source, "data", s.key) && !slices.Equal(withoutComments(was), withoutComments(is))
}

func checkConfigNotReloaded(h *Hop) (hits []Hit) {
	for _, w := range h.carried() {
		unbuilt := slices.ContainsFunc(containersOf(w.after), func(c container) bool { return isPlaceholder(c.image().tag) })
		if h.rolls(w) || unbuilt || h.restartedByOthers(w.id) {
			continue
		}
		watched := slices.ContainsFunc(containersOf(w.after), func(c container) bool { return !c.init && c.says(reloads()) })
		changed := map[object.ID][]setting{}
		for _, s := range append(h.After.settings(w.after), h.Before.settings(w.before)...) {
			if h.changes(s) && (s.atStart || !watched) {
				changed[s.source] = append(changed[s.source], s)
			}
		}
		if len(changed) == 0 || h.Refused(w.id) || h.recreates(w.id) {
			continue
		}
		for source, settings := range changed {
			hits = append(hits, h.staleSettings(w, source, settings))
		}
	}
	return hits
}

func (h *Hop) staleSettings(w carried, source object.ID, settings []setting) Hit {
	atStart := slices.ContainsFunc(settings, func(s setting) bool { return s.atStart })
	set := map[string]bool{}
	for _, s := range settings {
		if s.atStart == atStart {
			set[s.key] = true
		}
	}
	keys := slices.Sorted(maps.Keys(set))
	hit := Hit{
		Subject: w.id, Path: w.after.Path, Detail: source.String(), Certain: true, Origin: Field{source, object.Path{"data", keys[0]}},
		Message: fmt.Sprintf("%s changes in %s and the pod template does not, so the running pods keep what they read at start", words.List(keys, 3), source),
		Fix:     finding.Fix{Edit: setField(w.after.Path.Child("metadata", "annotations", "config-release"), h.After.Release.Name)},
	}
	if w.id.Group == "apps" && w.id.Kind != "ReplicaSet" {
		hit.Fix.Command = strings.Replace(finding.Kubectl("restart", w.id), "kubectl", "kubectl rollout", 1)
	}
	if !atStart {
		hit.Severity, hit.Certain, hit.Detail = finding.Low, false, hit.Detail+" as a volume"
		hit.Message = fmt.Sprintf("%s changes in %s and the pod template does not, so it takes effect only if the program reads its files again", words.List(keys, 3), source)
	}
	return hit
}
