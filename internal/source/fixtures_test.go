package source_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
)

// TestMain keeps the tests, and the tools that they run, away from the user's logins and cache.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "vestige-home-")
	if err != nil {
		panic(err)
	}
	for _, name := range []string{
		"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "DOCKER_CONFIG", "HELM_CONFIG_HOME", "VESTIGE_CACHE_DIR",
	} {
		os.Setenv(name, home)
	}
	os.Unsetenv("REGISTRY_AUTH_FILE")
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	defer os.RemoveAll(home)
	m.Run()
}

// files maps paths to their text. Text that starts with "-> " is a symbolic link.
type files map[string]string

func (f files) under(dir string) files {
	moved := files{}
	for name, text := range f {
		moved[dir+"/"+name] = text
	}
	return moved
}

func (f files) and(others ...files) files {
	all := maps.Clone(f)
	for _, other := range others {
		maps.Copy(all, other)
	}
	return all
}

func (f files) writeTo(t testing.TB, dir string) string {
	t.Helper()
	for name, text := range f {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			check(t, os.Symlink(target, path))
		} else {
			check(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return dir
}

func (f files) write(t testing.TB) string { return f.writeTo(t, t.TempDir()) }

func (f files) tgz(t testing.TB) string {
	t.Helper()
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if target, isLink := strings.CutPrefix(f[name], "-> "); isLink {
			check(t, archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}))
			continue
		}
		check(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(f[name])), Mode: 0o644}))
		_, err := archive.Write([]byte(f[name]))
		check(t, err)
	}
	check(t, archive.Close())
	check(t, zipper.Close())
	return packed.String()
}

func readFiles(t testing.TB, dir string) files {
	t.Helper()
	all := files{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		all[name] = string(data)
		return err
	}))
	return all
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
}

// repository is a real git repository.
type repository struct {
	t   testing.TB
	dir string
}

func newRepository(t testing.TB) repository {
	r := repository{t, t.TempDir()}
	r.git("init", "-q", "-b", "main")
	return r
}

func (r repository) git(args ...string) {
	r.t.Helper()
	run(r.t, r.dir, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
}

// commit makes the files the whole working tree, and tags the commit.
func (r repository) commit(content files, tags ...string) repository {
	r.t.Helper()
	r.git("rm", "-rqf", "--ignore-unmatch", ".")
	content.writeTo(r.t, r.dir)
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "-m", "release "+strings.Join(tags, " "))
	for _, tag := range tags {
		r.git("tag", "-a", "-m", tag, tag)
	}
	return r
}

// edit adds an object that no commit has, to a chart or to manifests, and returns their folder.
func edit(t testing.TB, dir string) string {
	return files{"templates/edit.yaml": configMap("edit")}.writeTo(t, dir)
}

func (r repository) path(name string) string { return filepath.Join(r.dir, name) }

func (r repository) clone(args ...string) repository {
	clone := repository{r.t, r.t.TempDir()}
	clone.git(append([]string{"clone", "-q", "file://" + r.dir, "."}, args...)...)
	return clone
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func chartOf(name, version string) files {
	return files{
		"Chart.yaml":        fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version),
		"templates/cm.yaml": configMap("{{ .Chart.Name }}") + "data:\n  version: {{ .Chart.Version }}\n",
	}
}

// input is a command line's worth of sources.
type input struct {
	args    []string
	options source.Options
}

func from(args ...string) input { return input{args: args} }

func (in input) with(options source.Options) input {
	in.options = options
	return in
}

func (in input) open(t testing.TB) (*history.History, error) {
	if in.options.Downloads.CacheDir == "" {
		in.options.Downloads.CacheDir = t.TempDir()
	}
	in.options.Downloads.Backoff = time.Millisecond
	h, err := source.Open(t.Context(), in.args, in.options)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(h.Releases, func(r *history.Release) bool { return r.Format == history.Chart }) {
		h.Notices = append(h.Notices, h.BrokenNotices()...)
		return h, unreadOf(h)
	}
	// A chart shows its objects, and most of its faults, once it is rendered.
	s, err := scenario.New(t.Context(), h, scenario.Options{})
	if err != nil {
		return nil, err
	}
	h = s.History
	h.Notices = s.Notices
	for i, op := range s.Operations {
		h.Releases[i], err = op.Rendered(s.Env(op))
		check(t, err)
	}
	return h, unreadOf(h)
}

// unreadOf returns the releases that make a run incomplete, as an error.
func unreadOf(h *history.History) (err error) {
	unread, _ := h.UnreadFor(&history.Release{})
	for _, u := range unread {
		err = errors.Join(err, fmt.Errorf("unread: %s: %s", u.What, u.Why))
	}
	return err
}

func (in input) mustOpen(t testing.TB) *history.History {
	t.Helper()
	h, err := in.open(t)
	check(t, err)
	return h
}

// outcome is what reading an input should give: releases, or else an error.
type outcome struct {
	releases, notice string
	errorHas         []string
}

func releases(names string) outcome { return outcome{releases: names} }
func failure(has ...string) outcome { return outcome{errorHas: has} }

func (o outcome) noting(text string) outcome {
	o.notice = text
	return o
}

func (in input) expect(t testing.TB, want outcome) *history.History {
	t.Helper()
	h, err := in.open(t)
	if want.errorHas != nil {
		if err == nil {
			t.Fatalf("read %v, want an error with %q", h.Names(), want.errorHas)
		}
		for _, text := range want.errorHas {
			if !strings.Contains(err.Error(), text) {
				t.Errorf("error lacks %q:\n%v", text, err)
			}
		}
		return nil
	}
	check(t, err)
	if got := strings.Join(h.Names(), " "); got != want.releases {
		t.Errorf("releases = %s, want %s", got, want.releases)
	}
	if got := strings.Join(h.Notices, "\n"); !strings.Contains(got, want.notice) || want.notice == "" && got != "" {
		t.Errorf("notices = %q, want %q", got, want.notice)
	}
	return h
}

// objects lists a release's objects, as "Kind name".
func objects(release *history.Release) string {
	var ids []string
	if release.Manifests == nil {
		release, _ = release.Rendered(history.Env{})
	}
	for _, m := range release.Manifests {
		ids = append(ids, m.Object.ID().String())
	}
	slices.Sort(ids)
	return strings.Join(ids, ", ")
}
