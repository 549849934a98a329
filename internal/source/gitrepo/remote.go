package gitrepo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// IsURL reports whether text is written as a remote repository is: with a scheme, or as user@host:path.
func IsURL(text string) bool {
	matched, _ := regexp.MatchString(`^((https?|ssh|git)://|[\w.-]+@[\w.-]+:)`, text)
	return matched
}

// remote is a repository on a server.
type remote struct {
	endpoint  *transport.Endpoint
	downloads *fetch.Client
	auth      transport.AuthMethod
	// public is the URL without credentials.
	public string
}

func newRemote(url string, downloads *fetch.Client) (*remote, error) {
	endpoint, err := transport.NewEndpoint(url)
	if err != nil {
		return nil, errors.New("the git repository's URL is not valid")
	}
	public := *endpoint
	public.Password = ""
	if public.Protocol != "ssh" {
		public.User = ""
	}
	return &remote{endpoint: endpoint, downloads: downloads, public: public.String()}, nil
}

func openRemote(ctx context.Context, url string, selection Selection, downloads *fetch.Client) (*Repository, error) {
	server, err := newRemote(url, downloads)
	if err != nil {
		return nil, err
	}
	r, err := newRepository(server.public, selection)
	if err != nil {
		return nil, err
	}
	refs, err := server.refs(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", server.public, err)
	}
	for name, hash := range refs {
		r.addRef(plumbing.ReferenceName(name), plumbing.NewHash(hash))
	}
	wanted := r.candidates()
	if len(wanted) == 0 {
		return nil, (&survey{Repository: r}).errNoRefs()
	}
	if len(r.Series) > 0 {
		inSeries := slices.DeleteFunc(slices.Clone(wanted), func(c ref) bool { return !slices.Contains(r.Series, medium.SeriesOf(c.name)) })
		if len(inSeries) > 0 {
			wanted = inSeries
		}
	}
	r.refs = wanted
	if r.store, err = server.fetch(ctx, wanted); err != nil {
		return nil, fmt.Errorf("%s: %w", server.public, err)
	}
	return r, nil
}

// Snapshot returns the files of one tag, branch or commit of a remote repository; "" means its default branch.
func Snapshot(ctx context.Context, url, revision string, downloads *fetch.Client) (files medium.Files, err error) {
	server, err := newRemote(url, downloads)
	if err != nil {
		return files, err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", server.public, err)
		}
	}()
	hash := revision
	if !plumbing.IsHash(revision) {
		refs, err := server.refs(ctx)
		if err != nil {
			return files, err
		}
		hash = resolveRevision(refs, revision)
		if hash == "" {
			return files, fmt.Errorf("no tag or branch %q", revision)
		}
	}
	objects, err := server.fetch(ctx, []ref{{hash: plumbing.NewHash(hash)}})
	if err != nil {
		return files, err
	}
	commit, err := objects.commit(plumbing.NewHash(hash))
	if commit == nil {
		return files, errors.Join(fmt.Errorf("%q is no commit", revision), err, objects.close())
	}
	return medium.Files{FS: objects.files(commit.TreeHash), Close: objects.close}, nil
}

func resolveRevision(refs map[string]string, revision string) string {
	if revision == "" {
		revision = "HEAD"
	}
	return cmp.Or(refs[revision], refs["refs/tags/"+revision], refs["refs/heads/"+revision], newestTag(refs, revision))
}

// newestTag returns the hash of the newest tag in a range of versions, which Flux and Argo CD take for a revision.
func newestTag(refs map[string]string, versions string) (hash string) {
	wanted, err := semver.NewConstraint(versions)
	if err != nil || !strings.ContainsAny(versions, "<>=~^*xX") {
		return ""
	}
	var newest *semver.Version
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		v, err := semver.NewVersion(strings.TrimPrefix(name, "refs/tags/"))
		if err == nil && wanted.Check(v) && (newest == nil || v.GreaterThan(newest)) {
			newest, hash = v, refs[name]
		}
	}
	return hash
}

// refs returns the hash of each tag and branch by its full name.
func (r *remote) refs(ctx context.Context) (map[string]string, error) {
	data, err := r.downloads.Read(ctx, fetch.Item{Key: "git refs " + r.public}, func(w io.Writer) error {
		return r.session(ctx, func(_ transport.UploadPackSession, offer *packp.AdvRefs) error {
			refs := map[string]string{}
			for name, hash := range offer.References {
				if full := plumbing.ReferenceName(name); full.IsTag() || full.IsBranch() {
					refs[name] = hash.String()
				}
			}
			if offer.Head != nil {
				refs["HEAD"] = offer.Head.String()
			}
			return json.NewEncoder(w).Encode(refs)
		})
	})
	if err != nil {
		return nil, err
	}
	var refs map[string]string
	err = json.Unmarshal(data, &refs)
	return refs, err
}

// fetch returns a store with the wanted commits and none of their ancestors. It
// is named by their hashes and appears in the cache by one rename, whole or not at all.
func (r *remote) fetch(ctx context.Context, wanted []ref) (*store, error) {
	hashes := map[string]plumbing.Hash{}
	for _, w := range wanted {
		hashes[w.hash.String()] = w.hash
	}
	stores, err := r.downloads.Dir("git")
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(stores, fetch.Key(strings.Join(slices.Sorted(maps.Keys(hashes)), " ")))
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := r.downloads.Download(ctx, func() error { return r.download(ctx, slices.Collect(maps.Values(hashes)), dir) }); err != nil {
			return nil, err
		}
	}
	return openStore(dir), nil
}

func (r *remote) download(ctx context.Context, hashes []plumbing.Hash, dir string) error {
	partial, err := r.downloads.Partial()
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp(partial, "git")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	err = r.session(ctx, func(session transport.UploadPackSession, offer *packp.AdvRefs) error {
		request, err := packRequest(offer.Capabilities, hashes)
		if err != nil {
			return err
		}
		pack, err := session.UploadPack(ctx, request)
		if err != nil {
			return err
		}
		defer pack.Close()
		content, done := r.downloads.Track(r.public, -1, pack)
		defer done()
		storage := openStore(temp).storage
		return errors.Join(packfile.UpdateObjectStorage(storage, content), storage.Close())
	})
	if err != nil {
		return err
	}
	if err := os.Rename(temp, dir); err != nil {
		// Another run may have got there first, with the same content.
		if _, statErr := os.Stat(dir); statErr != nil {
			return err
		}
	}
	return nil
}

func packRequest(offered *capability.List, hashes []plumbing.Hash) (*packp.UploadPackRequest, error) {
	request := packp.NewUploadPackRequestFromCapabilities(offered)
	request.Wants = hashes
	// Without these the reply is a bare, whole pack.
	for _, unwanted := range [...]capability.Capability{capability.Sideband, capability.Sideband64k, capability.ThinPack, capability.MultiACK, capability.MultiACKDetailed} {
		request.Capabilities.Delete(unwanted)
	}
	for _, wanted := range [...]capability.Capability{capability.NoProgress, capability.Shallow} {
		if offered.Supports(wanted) {
			if err := request.Capabilities.Set(wanted); err != nil {
				return nil, err
			}
		}
	}
	if offered.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
	}
	return request, nil
}
