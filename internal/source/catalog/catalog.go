// Package catalog is the medium of OLM's file-based catalogs: a release for each bundle in a channel.
package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/vestige-k8s/vestige/internal/source/bundle"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Catalog is a folder or one file of catalog records.
type Catalog struct {
	Tree tree.Tree
	// File is set if the catalog is that one file.
	File string
	// Series names the package, if the catalog holds several.
	Series []string
	// Channels defaults to the package's default channel.
	Channels []string
	// Pull opens a bundle's image.
	Pull func(ctx context.Context, image string) (medium.Files, error)
	// Inlined is told of each bundle whose image cannot be had, and that is read from the catalog instead.
	Inlined func(name string, fault error)
}

// List names the bundles in the chosen channels, with the hops between them.
func (c Catalog) List(ctx context.Context) (medium.Listing, error) {
	packages, records, err := c.read(ctx)
	if err != nil {
		return medium.Listing{}, err
	}
	name, err := c.choosePackage(packages)
	if err != nil {
		return medium.Listing{}, err
	}
	bySchema := map[string]map[string]record{packageSchema: {}, channelSchema: {}, bundleSchema: {}}
	for _, r := range records {
		if other, twice := bySchema[r.Schema][r.Name]; twice {
			return medium.Listing{}, r.faultf("%s %s is also at %s; give the folder of one catalog", r.Schema, r.Name, other.at)
		}
		bySchema[r.Schema][r.Name] = r
	}
	return c.listPackage(name, bySchema)
}

func (c Catalog) listPackage(name string, bySchema map[string]map[string]record) (medium.Listing, error) {
	var listing medium.Listing
	all, channels := slices.Sorted(maps.Keys(bySchema[channelSchema])), c.Channels
	operator, ok := bySchema[packageSchema][name]
	if !ok || len(all) == 0 {
		return medium.Listing{}, fmt.Errorf("the catalog has no %s of package %s, or one that names another package", channelSchema, name)
	}
	if len(channels) == 0 {
		channels = []string{operator.DefaultChannel}
		if len(all) > 1 {
			listing.Notices = []string{fmt.Sprintf("The releases are those of the default channel, %s. Choose from %s with --channel.", channels[0], strings.Join(all, ", "))}
		}
	}
	var members []member
	for _, name := range channels {
		channel, ok := bySchema[channelSchema][name]
		if !ok || len(channel.Entries) == 0 {
			return medium.Listing{}, fmt.Errorf("the catalog has no bundles in a channel %q; choose from %s with --channel", name, strings.Join(all, ", "))
		}
		found, err := membersOf(channel, bySchema[bundleSchema])
		listing.Notices = append(listing.Notices, channel.rangeFaults()...)
		if err != nil {
			return medium.Listing{}, err
		}
		members = append(members, found...)
	}
	listing.Entries = c.entries(members)
	return listing, nil
}

func (c Catalog) choosePackage(packages []string) (string, error) {
	switch {
	case len(packages) == 0:
		return "", fmt.Errorf("the catalog has no %s record", packageSchema)
	case len(c.Series) == 0 && len(packages) == 1:
		return packages[0], nil
	case len(c.Series) == 1 && slices.Contains(packages, c.Series[0]):
		return c.Series[0], nil
	}
	return "", fmt.Errorf("choose one of the catalog's packages with --series: %s", strings.Join(packages, ", "))
}

// member is a bundle's place in one channel.
type member struct {
	bundle.Upgrades
	record record
}

func membersOf(channel record, bundles map[string]record) ([]member, error) {
	var members []member
	for _, entry := range channel.Entries {
		r, ok := bundles[entry.Name]
		if !ok {
			return nil, channel.faultf("channel %s lists %s, but the catalog has no such %s", channel.Name, entry.Name, bundleSchema)
		}
		described, err := describe(r)
		if err != nil {
			return nil, err
		}
		members = append(members, member{entry.upgrades(described), r})
	}
	return members, nil
}

// upgrades gives a bundle the hops of its entry in a channel, in place of its own.
func (e channelEntry) upgrades(u bundle.Upgrades) bundle.Upgrades {
	u.Replaces = append([]string{e.Replaces}, e.Skips...)
	u.SkipRange, _ = bundle.ParseRange(e.SkipRange)
	return u
}

// rangeFaults names each skipRange of a channel that does not parse.
func (r record) rangeFaults() (notices []string) {
	for _, entry := range r.Entries {
		if _, err := bundle.ParseRange(entry.SkipRange); err != nil && entry.SkipRange != "" {
			notices = append(notices, r.faultf("entry %s: %v.", entry.Name, err).Error())
		}
	}
	return notices
}

// describe returns the name, version and release of a bundle's record.
func describe(r record) (bundle.Upgrades, error) {
	for _, p := range r.Properties {
		var value struct{ Version, Release string }
		if p.Type == packageSchema && p.Value.Decode(&value) == nil {
			if version, err := semver.ParseTolerant(value.Version); err == nil {
				return bundle.Upgrades{Name: r.Name, Version: version, Release: value.Release}, nil
			}
		}
	}
	return bundle.Upgrades{}, r.faultf("bundle %s needs an %s property with a semantic version", r.Name, packageSchema)
}

// entries joins the channels: a cluster may switch between them, so any channel's hop counts.
func (c Catalog) entries(members []member) []medium.Entry {
	var entries []medium.Entry
	position := map[string]int{}
	for _, m := range members {
		if _, seen := position[m.Name]; !seen {
			position[m.Name] = len(entries)
			entries = append(entries, medium.Entry{
				Name: m.Label(), Origin: m.Name + " in " + c.Tree.Origin, Previous: []string{},
				Open: func(ctx context.Context) (medium.Files, error) { return c.open(ctx, m) },
			})
		}
		entry := &entries[position[m.Name]]
		for _, other := range members {
			if name := other.Label(); m.Follows(other.Upgrades) && !slices.Contains(entry.Previous, name) {
				entry.Previous = append(entry.Previous, name)
			}
		}
	}
	return entries
}
