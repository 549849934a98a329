package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// template is a catalog template. A basic one lists channels; a semver one lists images by maturity, and opm makes the channels.
type template struct {
	name     string
	channels []record

	isSemver     bool
	images       map[string][]string
	major, minor bool
}

// readTemplate takes keys in any case, as opm does.
func readTemplate(t tree.Tree, name string) (template, error) {
	var top map[string]yaml.Node
	at, err := decodeFile(t, name, &top)
	if err != nil {
		return template{}, err
	}
	found, schema := template{name: path.Base(name), images: map[string][]string{}}, ""
	for _, key := range slices.Sorted(maps.Keys(top)) {
		node := top[key]
		switch key = strings.ToLower(key); key {
		case "schema":
			schema = node.Value
		case "entries":
			found.channels, err = channelsIn(name, node.Content)
		case "generatemajorchannels":
			err = node.Decode(&found.major)
		case "generateminorchannels":
			err = node.Decode(&found.minor)
		case "candidate", "fast", "stable":
			found.images[key], err = imagesIn(&node)
		}
		if err != nil {
			at.Line = node.Line
			return template{}, &manifest.Error{Position: at, Cause: fmt.Sprintf("%s is not as a catalog template has it: %v", key, err)}
		}
	}
	switch {
	case schema == "olm.semver":
		found.isSemver, found.minor = true, found.minor || !found.major
	case !strings.HasPrefix(schema, "olm.template."):
		// The first basic templates were catalogs whose bundles have only an image.
		data, _ := t.ReadFile(name)
		roots, _ := manifest.Documents(name, data)
		found.channels, err = channelsIn(name, roots)
		if err != nil || len(found.channels) == 0 {
			return template{}, &manifest.Error{Position: at, Cause: "not a catalog template; its schema must be olm.template.basic or olm.semver"}
		}
	}
	return found, nil
}

func channelsIn(file string, nodes []*yaml.Node) (found []record, err error) {
	for _, node := range nodes {
		var head struct{ Schema string }
		if err := node.Decode(&head); err != nil {
			return nil, err
		}
		if head.Schema != channelSchema {
			continue
		}
		var r record
		if err := node.Decode(&r); err != nil {
			return nil, err
		}
		r.at.File, r.at.Line = file, node.Line
		found = append(found, r)
	}
	return found, nil
}

func imagesIn(node *yaml.Node) (images []string, err error) {
	var lists map[string][]map[string]string
	err = node.Decode(&lists)
	for _, list := range lists {
		for _, item := range list {
			images = append(images, cmp.Or(item["image"], item["Image"]))
		}
	}
	return images, err
}

// fromTemplates joins the channels of every template, as each is the catalog of some clusters.
func (s *settings) fromTemplates(bundles []Bundle) (all channels, notices []string) {
	all = channels{}
	var absent []string
	for _, t := range s.templates {
		if t.isSemver {
			absent = append(absent, s.addSemver(all, t, bundles)...)
			continue
		}
		absent = append(absent, s.addBasic(all, t, bundles)...)
		for _, channel := range t.channels {
			notices = append(notices, channel.rangeFaults()...)
		}
	}
	if len(absent) > 0 {
		slices.SortFunc(absent, func(a, b string) int { return cmp.Or(history.CompareNames(a, b), cmp.Compare(a, b)) })
		notices = append(notices, fmt.Sprintf("In the catalog templates, but not among the bundles that were read: %s.", medium.Brief(slices.Compact(absent))))
	}
	return all, notices
}

// pendingIn returns what a bundle asks to have added to a template.
func (s *settings) pendingIn(t template, b Bundle) []pendingEntry {
	return slices.DeleteFunc(slices.Clone(s.pending[b.Label]), func(p pendingEntry) bool { return p.Template != t.name })
}

func (s *settings) addBasic(all channels, t template, bundles []Bundle) (absent []string) {
	listed := map[string]bool{}
	add := func(channel string, b Bundle, entry channelEntry) {
		b.Upgrades = entry.upgrades(b.Upgrades)
		all[channel] = append(all[channel], b)
	}
	for _, channel := range t.channels {
		for _, entry := range channel.Entries {
			listed[entry.Name] = true
			if i := slices.IndexFunc(bundles, func(b Bundle) bool { return b.Name == entry.Name }); i >= 0 {
				add(channel.Name, bundles[i], entry)
			} else {
				absent = append(absent, entry.Name)
			}
		}
	}
	// The pipeline adds a new bundle only after its change is merged. One that a later bundle has passed by was withdrawn.
	for _, b := range slices.Backward(bundles) {
		if listed[b.Name] {
			break
		}
		for _, p := range s.pendingIn(t, b) {
			for _, channel := range p.Channels {
				add(channel, b, channelEntry{Replaces: p.Replaces, Skips: p.Skips, SkipRange: p.SkipRange})
			}
		}
	}
	return absent
}

// addSemver follows opm's alpha/template/semver: the last patch of each minor follows every earlier bundle of its major.
func (s *settings) addSemver(all channels, t template, bundles []Bundle) (absent []string) {
	for _, maturity := range [...]string{"candidate", "fast", "stable"} {
		var members []Bundle
		unmatched := slices.Clone(t.images[maturity])
		for _, b := range bundles {
			before := len(unmatched)
			unmatched = slices.DeleteFunc(unmatched, func(image string) bool { return isImageOf(image, b) })
			if len(unmatched) < before || slices.ContainsFunc(s.pendingIn(t, b), func(p pendingEntry) bool {
				return slices.ContainsFunc(p.Channels, func(name string) bool { return strings.EqualFold(name, maturity) })
			}) {
				members = append(members, b)
			}
		}
		for _, image := range unmatched {
			absent = append(absent, path.Base(image))
		}
		slices.SortStableFunc(members, func(a, b Bundle) int { return a.Compare(b.Upgrades) })
		for i, b := range members {
			b.Replaces, b.SkipRange = nil, nil
			for _, older := range members[:i] {
				if older.Version.Major == b.Version.Major && (i == len(members)-1 || !sameMinor(b, members[i+1])) {
					b.Replaces = append(b.Replaces, older.Name)
				}
			}
			name := fmt.Sprintf("%s-v%d", maturity, b.Version.Major)
			if t.major {
				all[name] = append(all[name], b)
			}
			if t.minor {
				name += fmt.Sprintf(".%d", b.Version.Minor)
				all[name] = append(all[name], b)
			}
		}
	}
	return absent
}

// isImageOf goes by the tag, which the pipeline makes of the folder's name. A digest alone says nothing.
func isImageOf(image string, b Bundle) bool {
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(path.Base(image), ":")
	tag = strings.TrimPrefix(tag, "v")
	return tag == strings.TrimPrefix(b.Label, "v") || tag == b.Version.String()
}
