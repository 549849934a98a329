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
}

// Bundle is one of a package.
type Bundle struct {
	bundle.Upgrades
	// Label is its release's name.
	Label string
	// Unreleased marks a working tree, which is in every channel and may declare nothing yet.
	Unreleased bool
}

// channels holds the bundles of each channel, with the hops that they have there. Bundles that name none are in "".
type channels map[string][]Bundle

// Hops returns an entry for each bundle in the chosen channels: the releases that it can follow, or nil if it follows in version order.
func (p Package) Hops() (hops map[string][]string, notices []string, err error) {
	var s settings
	for _, folder := range p.Folders {
		if err := s.read(folder); err != nil {
			return nil, nil, err
		}
	}
	all, notices := s.channelsOf(p.Bundles)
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
	return p.link(all, names, s.isExplicit() || len(named) > 1), notices, nil
}

// link joins the channels: a cluster may switch between them, so a hop may start from a bundle of any.
func (p Package) link(all channels, chosen []string, strict bool) map[string][]string {
	hops := map[string][]string{}
	for _, name := range chosen {
		for _, b := range all[name] {
			hops[b.Label] = nil
		}
	}
	for _, name := range chosen {
		for _, b := range all[name] {
			for _, older := range p.Bundles {
				if older.Label == b.Label {
					break
				}
				if _, kept := hops[older.Label]; kept && b.Follows(older.Upgrades) && !slices.Contains(hops[b.Label], older.Label) {
					hops[b.Label], strict = append(hops[b.Label], older.Label), true
				}
			}
		}
	}
	// Where hops are declared, none is invented for a bundle that declares none.
	for _, b := range p.Bundles {
		if previous, kept := hops[b.Label]; kept && previous == nil && (b.Declared() || strict && !b.Unreleased) {
			hops[b.Label] = []string{}
		} else if !kept && b.Unreleased {
			hops[b.Label] = nil
		}
	}
	return hops
}

// channelsOf places each bundle as the templates do, else as it says itself.
func (s *settings) channelsOf(bundles []Bundle) (all channels, notices []string) {
	all, notices = s.fromTemplates(bundles)
	listed := map[string]bool{}
	for _, members := range all {
		for _, b := range members {
			listed[b.Label] = true
		}
	}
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
	return all, notices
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
