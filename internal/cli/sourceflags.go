package cli

import (
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
)

// addSourceFlags adds the flags that say which releases to read, and how.
func addSourceFlags(to *pflag.FlagSet, o *source.Options, charts *chartFlags) {
	flags := &pflag.FlagSet{}
	flags.StringVar(&o.Since, "since", "", "leave out the releases before this `VERSION`, the oldest that you support")
	flags.StringSliceVar(&o.Skip, "skip", nil, "leave out this `VERSION` (repeatable)")
	flags.StringSliceVar(&o.Series, "series", nil, "the `NAME` of the tag prefix, chart or operator package to read, where a source holds several (repeatable)")
	flags.BoolVar(&o.PreReleases, "pre-releases", false, "also read tags and published versions such as 1.2.0-rc.1")
	flags.StringVar(&o.Git, "git", "", "read releases from the tags of this git `REPO`: a path, bare or not, or a URL")
	flags.StringArrayVar(&o.Paths, "path", nil, "the `DIR` or file that holds the release, in a repository or in each folder of a history; repeat it if it moved")
	flags.StringArrayVar(&o.Operands, "operands", nil, "a `DIR` of assets that an OpenShift operator applies itself, such as bindata, to replay with library-go (repeatable)")
	flags.StringSliceVar(&o.Refs, "refs", nil, "the tags and branches that are releases, as a `GLOB` (repeatable; default the tags named like versions, else the release-4.* branches)")
	flags.BoolVar(&o.NoGit, "no-git", false, "take a path inside a git repository as one release, without its tags")
	flags.StringArrayVar(&o.Graphs, "graph", nil, "take the hops from the Cincinnati update graph in this `FILE` or URL (repeatable)")
	flags.StringSliceVar(&o.Channels, "channel", nil, "the `NAME` of an OLM channel (repeatable; default a catalog's default channel, and all for folders of bundles)")
	addUnder("Flags that choose releases", to, flags)
	addShowValues(to)
	addDownloadFlags(to, o)
	charts.add(to)
	addPayloadFlags(to, &o.Payload)
}

// addDownloadFlags adds the flags for reaching repositories and registries.
func addDownloadFlags(to *pflag.FlagSet, o *source.Options) {
	flags := &pflag.FlagSet{}
	flags.BoolVar(&o.Downloads.Offline, "offline", false, "download nothing; use only the cache")
	flags.StringVar(&o.Downloads.CacheDir, "cache-dir", "", "keep downloads in this `DIR` (default $VESTIGE_CACHE_DIR, else vestige in the user's cache folder)")
	flags.DurationVar(&o.Downloads.Timeout, "fetch-timeout", fetch.DefaultTimeout, "how long a server may stay silent during a download")
	flags.StringVar(&o.Registry.AuthFile, "registry-config", "", "a pull secret `FILE` to try before your docker, podman and helm logins")
	flags.BoolVar(&o.Registry.PlainHTTP, "plain-http", false, "allow a registry that has no TLS")
	addUnder("Flags for downloads", to, flags)
}
