package admit

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// setting is one value of a chart. A nil value takes the default away.
type setting struct {
	path  object.Path
	value any
}

var (
	plainWord  = regexp.MustCompile(`^[A-Za-z][-\w.]*$`)
	keyEscapes = strings.NewReplacer(`\`, `\\`, ".", `\.`, ",", `\,`, "=", `\=`, "[", `\[`)
)

// flag returns the setting as Helm takes it.
func (s setting) flag() (name, argument string) {
	keys := make([]string, len(s.path))
	for i, key := range s.path {
		keys[i] = keyEscapes.Replace(key)
	}
	key := strings.Join(keys, ".") + "="
	switch value := s.value.(type) {
	case nil:
		return "--set", key + "null"
	case bool, int64:
		return "--set", key + finding.Text(value)
	case string:
		if plainWord.MatchString(value) {
			return "--set", key + value
		}
	}
	return "--set-json", key + finding.Text(s.value)
}

// valuesOf reads the settings back from their flags, so that what is tried is what is printed.
func valuesOf(settings []setting) (history.Values, error) {
	var flags chart.Values
	for _, s := range settings {
		if name, argument := s.flag(); name == "--set" {
			flags.Set = append(flags.Set, argument)
		} else {
			flags.SetJSON = append(flags.SetJSON, argument)
		}
	}
	return flags.Merge()
}

func flagsOf(settings []setting) string {
	var arguments []string
	for _, s := range settings {
		name, argument := s.flag()
		arguments = append(arguments, name, argument)
	}
	return finding.Command(arguments...)
}

func appendValues(all []setting, path object.Path, values map[string]any) []setting {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		// Helm copies the global values into each dependency.
		if key == "global" && len(path) > 0 {
			continue
		}
		all = append(all, setting{path.Child(key), values[key]})
		if child, isMap := values[key].(map[string]any); isMap {
			all = appendValues(all, path.Child(key), child)
		}
	}
	return all
}

// switches returns the values with which a chart adapts itself to OpenShift, turned on.
func switches(values []setting) (found []setting) {
	for _, v := range values {
		path, key := strings.ToLower(strings.Join(v.path, ".")), strings.ToLower(v.path.Last())
		parent := strings.TrimSuffix(path, "."+key)
		text, isText := v.value.(string)
		switch isOff := v.value == nil || v.value == false; {
		case isOff && (strings.Contains(key, "openshift") || key == "ocp" || key == "omitsecuritycontext"),
			isOff && (key == "enabled" || key == "enable") && strings.HasSuffix(parent, "openshift"):
			found = append(found, setting{v.path, true})
		case key == "adaptsecuritycontext" && text != "force":
			found = append(found, setting{v.path, "force"})
		case (isText || v.value == nil) && slices.Contains([]string{"platform", "distribution", "distro", "kubernetesdistribution", "flavor"}, key):
			found = append(found, setting{v.path, "openshift"})
		}
	}
	// One that grants an SCC is the last resort among them, as not every installer may grant it.
	grants := func(s setting) bool { return strings.Contains(strings.ToLower(s.path.Last()), "scc") }
	return slices.Concat(slices.DeleteFunc(slices.Clone(found), grants), slices.DeleteFunc(found, func(s setting) bool { return !grants(s) }))
}

// wanted is an edit that some value may bring about.
type wanted struct {
	Edit
	// now is the field's value, and context the securityContext that it lies in, if any, once all edits are made.
	now, context any
}

// within returns the edit's path from its securityContext; nil if it lies in none.
func (w wanted) within() object.Path {
	if i := slices.Index(w.Path, "securityContext"); i >= 0 {
		return w.Path[i+1:]
	}
	return nil
}

func isContext(key string) bool { return strings.Contains(strings.ToLower(key), "securitycontext") }

// holdsContext is true of podSecurityContext, and of securityContext.pod.
func holdsContext(v setting) bool {
	_, isMap := v.value.(map[string]any)
	key := strings.ToLower(v.path.Last())
	return (isMap || v.value == nil) && (isContext(key) || len(v.path) > 1 && isContext(v.path[len(v.path)-2]) && (key == "pod" || key == "container"))
}

// candidates returns the settings that may bring the edits about, those that change least first. Only a rendering can tell.
func candidates(values []setting, edits []wanted) []setting {
	var fields, overrides, wholes []setting
	for _, v := range values {
		key := v.path.Last()
		_, isList := v.value.([]any)
		for _, w := range edits {
			switch {
			case key == w.Path.Last() && (w.Value != nil || v.value != nil && object.Equal(v.value, w.now)):
				fields = append(fields, setting{v.path, w.Value})
			case w.Value == nil && isID(v.value) && object.Equal(v.value, w.now) && namesID.MatchString(key):
				fields = append(fields, setting{v.path, nil})
			case w.Value != nil && slices.Contains(w.Path, "annotations") && strings.EqualFold(key, "podAnnotations"):
				fields = append(fields, setting{v.path.Child(w.Path.Last()), w.Value})
			case w.within() == nil || !holdsContext(v):
			case object.Prune(v.value) == nil && w.context != nil:
				// An empty one often stands for a default that is written into the template.
				overrides = append(overrides, setting{v.path, w.context})
			case w.Value != nil:
				fields = append(fields, setting{v.path.Child(w.within()...), w.Value})
			}
		}
		switch {
		case isList:
			if cleaned := withoutFields(v.value, edits); !object.Equal(cleaned, v.value) {
				fields = append(fields, setting{v.path, cleaned})
			}
		case v.value == true && (isContext(key) || key == "enabled" && len(v.path) > 1 && isContext(v.path[len(v.path)-2])):
			wholes = append(wholes, setting{v.path, false})
		case holdsContext(v) && object.Prune(v.value) != nil:
			wholes = append(wholes, setting{v.path, nil})
		}
	}
	return slices.Concat(fields, overrides, wholes)
}

var namesID = regexp.MustCompile(`(?i)uid|gid|user|group`)

func isID(value any) bool {
	switch value.(type) {
	case int64, float64:
		return true
	}
	return false
}

// withoutFields takes what the edits remove out of a list of containers, which Helm can only replace whole.
func withoutFields(value any, edits []wanted) any {
	list, _ := value.([]any)
	list = slices.Clone(list)
	for i, item := range list {
		container, _ := item.(map[string]any)
		for _, w := range edits {
			path := object.Path{"securityContext"}.Child(w.within()...)
			if now, has := object.Object(container).At(path); has && w.Value == nil && object.Equal(now, w.now) {
				container = object.Object(container).WithAt(path, nil)
				list[i] = container
			}
		}
	}
	return list
}
