// Package medium defines what every place that keeps releases has in common. A
// medium lists releases cheaply, and yields the files of those that are asked for.
package medium

import (
	"context"
	"io/fs"
)

// Medium is a directory, a git repository, a chart repository or the like.
type Medium interface {
	// List names the releases without reading them.
	List(context.Context) (Listing, error)
}

// Listing is what a medium holds.
type Listing struct {
	Entries []Entry
	// Notices tell the user what was left out.
	Notices []string
}

// Entry is one release that has not been read yet.
type Entry struct {
	// Name is "" if only the release's own files can tell its version.
	Name string
	// Origin says where the release is, for messages.
	Origin string
	// Dir, RepoPath and WorkingTree are as in history.Release.
	Dir, RepoPath string
	WorkingTree   bool
	// Previous, unless nil, replaces the hops that the release's own files declare.
	Previous []string
	// Remote marks a release whose Open may wait on the network.
	Remote bool
	// Open yields the files. Entries may be opened concurrently.
	Open func(context.Context) (Files, error)
}

// Files is the content of one release.
type Files struct {
	// FS lets nothing reach outside its root.
	FS fs.FS
	// Root is the release's folder in FS; "" is the top.
	Root string
	// File, if set, is the one file in Root that makes the release.
	File string
	// Close, if set, frees FS once the release has been read.
	Close func() error
}
