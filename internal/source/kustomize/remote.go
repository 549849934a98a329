package kustomize

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
)

// remotePattern matches whatever kustomize might download or clone.
var remotePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:git::|(https?|ssh|file)://|[\w.-]+@[^/:\s]+[/:]|github\.com[/:])`)
})

// localBase fetches the repository or file that a reference names, if it is remote, and returns a path to it from dir.
func (f *fileSystem) localBase(dir, reference string) (string, error) {
	if !remotePattern().MatchString(reference) {
		return reference, nil
	}
	if f.Exists(path.Join(dir, reference)) {
		return "./" + reference, nil
	}
	base, isRepository := parseBase(reference)
	if !isRepository {
		return f.localFile(base.url)
	}
	at := "/" + fetch.Key(base.url+" "+base.revision)
	if _, mounted := f.mounts[at]; !mounted {
		files, err := f.remote.Repository(base.url, base.revision)
		if err != nil {
			return "", err
		}
		f.mounts[at] = mount{files, public(base.url)}
	}
	return strings.Repeat("../", strings.Count(dir, "/")) + path.Join(at[1:], base.path), nil
}

// get answers a request that kustomize makes by itself, as for a patch or a generator's file.
func (f *fileSystem) get(address string) ([]byte, error) {
	local, err := f.localFile(address)
	if err != nil {
		f.fault = cmp.Or(f.fault, err)
		return nil, err
	}
	return f.ReadFile(local)
}

// localFile downloads a file, and returns a path that leads to it from any folder.
func (f *fileSystem) localFile(reference string) (string, error) {
	data, err := f.remote.File(reference)
	if err != nil {
		return "", err
	}
	folder := fetch.Key(reference)
	f.fetched[folder] = download{reference, public(reference), data}
	// The file keeps its name, whose extension says how to read it.
	return path.Join(folder, path.Base(public(reference))), nil
}

// download returns the file behind a path that localFile gave out.
func (f *fileSystem) download(name string) (download, bool) {
	fetched, ok := f.fetched[path.Base(path.Dir(name))]
	return fetched, ok
}

func isHTTP(reference string) bool {
	address, err := url.Parse(reference)
	return err == nil && (address.Scheme == "http" || address.Scheme == "https")
}

func public(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return fetch.Public(parsed)
	}
	return address
}

// base is a folder in a git repository.
type base struct{ url, path, revision string }

// parseBase reads a remote reference as kustomize does. It is false for the URL of a file, which it returns whole.
func parseBase(reference string) (base, bool) {
	reference = strings.TrimPrefix(reference, "git::")
	address, rawQuery, _ := strings.Cut(reference, "?")
	query, _ := url.ParseQuery(rawQuery)
	revision := cmp.Or(query.Get("ref"), query.Get("version"))
	host, rest := splitHost(address)
	if repository, inside, ok := strings.Cut(rest, "//"); ok {
		return base{host + repository, inside, revision}, true
	}
	// Azure DevOps names a repository after _git.
	if project, after, ok := strings.Cut(rest, "_git/"); ok {
		repository, inside, _ := strings.Cut(after, "/")
		return base{host + project + "_git/" + repository, inside, revision}, true
	}
	if repository, inside, ok := strings.Cut(rest+"/", ".git/"); ok {
		return base{host + repository + ".git", inside, revision}, true
	}
	if isHTTP(reference) && (manifest.HasExtension(rest) || revision == "" && host != gitHub) {
		return base{url: reference}, false
	}
	// With nothing to mark its end, the repository is an owner and a name.
	parts := strings.Split(rest, "/")
	n := min(2, len(parts))
	if host == "file:///" {
		n = len(parts)
	}
	return base{host + strings.Join(parts[:n], "/"), path.Join(parts[n:]...), revision}, true
}

const gitHub = "https://github.com/"

// splitHost cuts an address after its host and the separator, which it writes as git wants them.
func splitHost(address string) (host, rest string) {
	if scheme, after, ok := strings.Cut(address, "://"); ok {
		host, rest, _ = strings.Cut(after, "/")
		return strings.ToLower(scheme) + "://" + host + "/", rest
	}
	end := strings.IndexAny(address, ":/")
	if end < 0 {
		return address, ""
	}
	host, rest = address[:end], address[end+1:]
	if strings.EqualFold(host, "github.com") {
		return gitHub, rest
	}
	return host + ":", rest
}
