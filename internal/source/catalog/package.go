package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/source/bundle"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Package is the bundles of one operator before a catalog is built from them.
type Package struct {
	// Bundles are in the order of their releases.
	Bundles []Bundle
	// Folders hold the bundles, and may hold a ci.yaml, catalog templates or a package manifest.
	Folders []tree.Tree
	// Channels defaults to all.
	Channels []string
	// KeepNewest means that the user has named the last bundle, so it stays even if no catalog offers it.
	KeepNewest bool
}

// Bundle is one of a package.
type Bundle struct {
	bundle.Upgrades
	// Label is its release's name.
	Label string
	// Unreleased marks a working tree, which is in every channel and may declare nothing yet.
	Unreleased bool
	// Previous, which Link sets, holds the releases that it can follow; nil if it follows in version order.
	Previous []string
}

// channels holds the bundles of each channel, with the hops that they have there. Bundles that name none are in "".
type channels map[string][]Bundle

// Link returns the bundles of the chosen channels with their hops, each after those that it can follow.
func (p Package) Link() (linked []Bundle, notices []string, err error) {
	var s settings
	for _, folder := range p.Folders {
		if err := s.read(folder); err != nil {
			return nil, nil, err
		}
	}
	all, notices := s.fromTemplates(p.Bundles)
	listed := all.labels(slices.Collect(maps.Keys(all)))
	s.addUnlisted(all, p.Bundles, listed)
	names := slices.Sorted(maps.Keys(all))
	named := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	for _, name := range p.Channels {
		if len(named) == 0 {
			return nil, nil, fmt.Errorf("--channel %s: no bundle names a channel in its %s", name, bundle.AnnotationsFile)
		} else if all[name] == nil {
			return nil, nil, fmt.Errorf("no bundle is in a channel %q; choose from %s with --channel", name, strings.Join(named, ", "))
		}
	}
	if len(p.Channels) > 0 {
		names = p.Channels
	} else if len(named) > 1 {
		notices = append(notices, fmt.Sprintf("The hops are those of every channel, to the newest bundle. Choose from %s with --channel.", medium.Brief(named)))
	}
	linked = p.link(all, names, s.isExplicit() || len(named) > 1)
	// A folder that no catalog has taken up, and that follows nothing, would be a target that nobody reaches.
	var withdrawn []string
	for n := len(linked); len(listed) > 0 && !p.KeepNewest && n > 1; n-- {
		last := linked[n-1]
		if listed[last.Label] || last.Unreleased || len(last.Previous) > 0 {
			break
		}
		linked, withdrawn = linked[:n-1], slices.Insert(withdrawn, 0, last.Label)
	}
	if len(withdrawn) > 0 {
		notices = append(notices, fmt.Sprintf("Left out, as they are in no catalog template and follow no bundle: %s.", medium.Brief(withdrawn)))
	}
	return linked, notices, nil
}

func (all channels) labels(names []string) map[string]bool {
	labels := map[string]bool{}
	for _, name := range names {
		for _, b := range all[name] {
			labels[b.Label] = true
		}
	}
	return labels
}

// link joins the channels: a cluster may switch between them, so a hop may start from a bundle of any.
func (p Package) link(all channels, chosen []string, strict bool) []Bundle {
	inChosen, entries := all.labels(chosen), map[string][]Bundle{}
	for _, name := range chosen {
		for _, b := range all[name] {
			entries[b.Label] = append(entries[b.Label], b)
		}
	}
	linked := afterReplaced(slices.DeleteFunc(slices.Clone(p.Bundles), func(b Bundle) bool { return !inChosen[b.Label] && !b.Unreleased }), entries)
	for i := range linked {
		b := &linked[i]
		for _, older := range linked[:i] {
			if slices.ContainsFunc(entries[b.Label], func(entry Bundle) bool { return entry.Follows(older.Upgrades) }) {
				b.Previous, strict = append(b.Previous, older.Label), true
			}
		}
	}
	// Where hops are declared, none is invented for a bundle that declares none.
	for i := range linked {
		if b := &linked[i]; b.Previous == nil && (b.Declared() || strict && !b.Unreleased) {
			b.Previous = []string{}
		}
	}
	return linked
}

// afterReplaced orders bundles by version, but each after the one that it replaces: OLM lets 1.0.1-1 replace 1.0.1.
func afterReplaced(bundles []Bundle, entries map[string][]Bundle) (ordered []Bundle) {
	waiting := map[string]int{}
	for _, b := range bundles {
		if !b.Unreleased {
			waiting[b.Name]++
		}
	}
	isReady := func(b Bundle) bool {
		return !slices.ContainsFunc(entries[b.Label], func(entry Bundle) bool {
			return len(entry.Replaces) > 0 && entry.Replaces[0] != b.Name && waiting[entry.Replaces[0]] > 0
		})
	}
	for len(bundles) > 0 {
		// In a cycle none is ready. A working tree stays last.
		next := max(0, slices.IndexFunc(bundles, func(b Bundle) bool { return !b.Unreleased && isReady(b) }))
		waiting[bundles[next].Name]--
		ordered = append(ordered, bundles[next])
		bundles = slices.Delete(bundles, next, next+1)
	}
	return ordered
}

// addUnlisted places each bundle that no template lists as it says itself.
func (s *settings) addUnlisted(all channels, bundles []Bundle, listed map[string]bool) {
	own := channels{}
	for _, b := range bundles {
		names := b.Channels
		if len(names) == 0 {
			names = s.headOf(b)
		}
		for _, name := range names {
			if !listed[b.Label] {
				own[name] = append(own[name], b)
			}
		}
	}
	mode := s.UpdateGraph
	// With several channels, the order of all bundles would lead from one to another.
	if mode == "" && len(s.templates) == 0 && (len(own) > 1 || s.hasCI) && !slices.ContainsFunc(bundles, Bundle.Declared) {
		mode = semverMode
	}
	for name, members := range own {
		switch {
		case mode == semverMode || mode == skipPatchMode:
			members = inVersionOrder(members, mode == skipPatchMode)
		case len(s.templates) == 0:
			members = withReplaced(members, bundles)
		}
		all[name] = append(all[name], members...)
	}
}

// inVersionOrder links a channel as opm does in semver mode, where of what a bundle declares only skipRange counts.
func inVersionOrder(members []Bundle, skipPatches bool) []Bundle {
	slices.SortStableFunc(members, func(a, b Bundle) int { return a.Compare(b.Upgrades) })
	for i := range members {
		b := &members[i]
		b.Replaces = nil
		for j, older := range members[:i] {
			if j == i-1 || skipPatches && sameMinor(older, *b) {
				b.Replaces = append(b.Replaces, older.Name)
			}
		}
	}
	return members
}

func sameMinor(a, b Bundle) bool {
	return a.Version.Major == b.Version.Major && a.Version.Minor == b.Version.Minor
}

// withReplaced adds the bundles that a channel's members replace, as opm does whatever channels those name.
func withReplaced(members, bundles []Bundle) []Bundle {
	named := func(name string) func(Bundle) bool { return func(b Bundle) bool { return b.Name == name } }
	for i := 0; i < len(members); i++ {
		if len(members[i].Replaces) == 0 {
			continue
		}
		replaced := members[i].Replaces[0]
		if at := slices.IndexFunc(bundles, named(replaced)); at >= 0 && !slices.ContainsFunc(members, named(replaced)) {
			members = append(members, bundles[at])
		}
	}
	return members
}
