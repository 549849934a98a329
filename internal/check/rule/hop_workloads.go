package rule

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// keepsPods reports whether workloads of this kind keep their pods running.
func keepsPods(id object.ID) bool {
	return workload.IsKind(id) && !slices.Contains([]string{"Job", "CronJob", "Pod", "PodTemplate", workload.CSVKind}, id.Kind)
}

// template returns a workload's pod template as the cluster holds it.
func (s Side) template(id object.ID) (workload.Template, bool) {
	templates := workload.Templates(s.Objects[id])
	if len(templates) != 1 {
		return workload.Template{}, false
	}
	return templates[0], true
}

// templates returns those of the release's workloads whose kind passes the test.
func (s Side) templates(kinds func(object.ID) bool) (templates []workload.Template) {
	for _, id := range s.ids(kinds) {
		if t, ok := s.template(id); ok {
			templates = append(templates, t)
		}
	}
	return templates
}

// running returns the templates of the release's workloads that have pods at all times.
func (s Side) running() []workload.Template {
	return slices.DeleteFunc(s.templates(keepsPods), func(t workload.Template) bool {
		return s.Objects[t.Owner].Get("spec", "replicas") == int64(0)
	})
}

// carried is a workload that has pods on both sides of a hop.
type carried struct {
	id            object.ID
	before, after workload.Template
}

func (h *Hop) carried() (all []carried) {
	for _, after := range h.After.running() {
		if before, ok := h.Before.template(after.Owner); ok && h.Before.Objects[after.Owner].Get("spec", "replicas") != int64(0) {
			all = append(all, carried{after.Owner, before, after})
		}
	}
	return all
}

// rolls reports whether the hop changes a workload's pod template.
func (h *Hop) rolls(w carried) bool {
	return !object.Equal(object.Prune(w.before.Content), object.Prune(w.after.Content)) || h.redraws(w.id, w.after.Path...)
}

// container is one of a pod template's, with its path from the workload's root.
type container struct {
	object.Object
	name string
	path object.Path
	init bool
}

func containersOf(t workload.Template) (all []container) {
	for _, list := range [...]string{"containers", "initContainers"} {
		for _, c := range t.Content.Items("spec", list) {
			name := c.Text("name")
			all = append(all, container{c, name, t.Path.Child("spec", list, "name="+name), list == "initContainers" && c["restartPolicy"] != "Always"})
		}
	}
	return all
}

// says reports whether a container's name, image or command line matches.
func (c container) says(pattern *regexp.Regexp) bool {
	return pattern.MatchString(c.name + " " + c.Text("image") + " " + c.commandLine())
}

func (c container) commandLine() string {
	return finding.Text(c.Get("command")) + " " + finding.Text(c.Get("args"))
}

// volumeOf returns the pod's volume of that name, or nil.
func volumeOf(t workload.Template, name string) object.Object {
	volumes := t.Content.Items("spec", "volumes")
	if i := slices.IndexFunc(volumes, func(v object.Object) bool { return v["name"] == name }); i >= 0 {
		return volumes[i]
	}
	return nil
}

func accountOf(t workload.Template) object.ID {
	name := cmp.Or(t.Content.Text("spec", "serviceAccountName"), t.Content.Text("spec", "serviceAccount"), "default")
	return object.ID{Kind: "ServiceAccount", Namespace: t.Owner.Namespace, Name: name}
}

// image is a reference without its digest.
type image struct{ repository, tag string }

func (c container) image() image {
	repository, _, _ := strings.Cut(c.Text("image"), "@")
	tag := ""
	if i := strings.LastIndex(repository, ":"); i > strings.LastIndex(repository, "/") {
		repository, tag = repository[:i], repository[i+1:]
	}
	return image{strings.TrimPrefix(strings.TrimPrefix(repository, "docker.io/"), "library/"), tag}
}

// program is the last part of the repository, which stays when an image moves to another registry.
func (i image) program() string { return path.Base(i.repository) }

// renameBack returns the edit that gives an object its old name, unless another manifest may refer to the new one.
func (h *Hop) renameBack(id, old object.ID) *finding.Edit {
	if old.Kind != id.Kind || old.Namespace != id.Namespace || h.After.has(old) {
		return nil
	}
	for other := range h.After.Shipped {
		o := h.After.manifest(other).Object.Without("metadata").Without("spec", "selector")
		if other != id && !other.IsCRD() && strings.Contains(finding.Text(o), id.Name) {
			return nil
		}
	}
	return setField(namePath(), old.Name)
}
