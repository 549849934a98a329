package rule

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// setting is a variable or file that a container gets.
type setting struct {
	container string
	// as is the variable's name, or the file's path.
	as string
	// source and key say where it comes from. A literal variable has none.
	source object.ID
	key    string
	// atStart means that a running container never sees a later value.
	atStart bool
}

// settings lists what a workload's containers read, key by key.
func (s Side) settings(t workload.Template) (all []setting) {
	source := func(kind, name string) object.ID {
		return object.ID{Kind: kind, Namespace: t.Owner.Namespace, Name: name}
	}
	for _, c := range containersOf(t) {
		variables := map[string]setting{}
		for _, from := range c.Items("envFrom") {
			for _, id := range [...]object.ID{source("ConfigMap", from.Text("configMapRef", "name")), source("Secret", from.Text("secretRef", "name"))} {
				for _, key := range keysOf(s.Objects[id]) {
					variables[from.Text("prefix")+key] = setting{source: id, key: key}
				}
			}
		}
		for _, env := range c.Items("env") {
			variables[env.Text("name")] = setting{}
			for field, kind := range map[string]string{"configMapKeyRef": "ConfigMap", "secretKeyRef": "Secret"} {
				if ref := env.Map("valueFrom", field); ref != nil {
					variables[env.Text("name")] = setting{source: source(kind, ref.Text("name")), key: ref.Text("key")}
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			all = append(all, setting{c.name, name, variables[name].source, variables[name].key, true})
		}
	}
	for _, m := range s.mounts(t) {
		volume := volumeOf(t, m.volume)
		all = append(all, s.files(m, source("Secret", volume.Text("secret", "secretName")), volume.Map("secret"))...)
		for _, part := range append(volume.Items("projected", "sources"), volume) {
			all = append(all, s.files(m, source("ConfigMap", part.Text("configMap", "name")), part.Map("configMap"))...)
			all = append(all, s.files(m, source("Secret", part.Text("secret", "name")), part.Map("secret"))...)
		}
	}
	return all
}

// files lists the keys of a ConfigMap or Secret that show through a mount. The kubelet updates none under a subPath.
func (s Side) files(m mount, source object.ID, projection object.Object) (all []setting) {
	if source.Name == "" {
		return nil
	}
	items, keys := projection.Items("items"), keysOf(s.Objects[source])
	// Several workloads may share a ConfigMap, and each read only its own files.
	reads := func(file string) bool {
		return len(items) > 0 || len(keys) == 1 || strings.Contains(m.container.commandLine(), file)
	}
	add := func(key, file string) {
		if rest, ok := below(path.Join("/", file), m.sub); ok {
			all = append(all, setting{m.container.name, path.Join(m.at, rest), source, key, m.sub != "/" || m.container.init && reads(file)})
		}
	}
	for _, item := range items {
		add(item.Text("key"), item.Text("path"))
	}
	if len(items) == 0 {
		for _, key := range keys {
			add(key, key)
		}
	}
	return all
}

// keysOf lists a stored ConfigMap's or Secret's keys.
func keysOf(o object.Object) []string {
	return append(slices.Sorted(maps.Keys(o.Map("data"))), slices.Sorted(maps.Keys(o.Map("binaryData")))...)
}

// valueOf returns a key's value as it is stored.
func valueOf(o object.Object, key string) string {
	return o.Text("data", key) + o.Text("binaryData", key)
}
