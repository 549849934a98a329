package source_test

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vestige-k8s/vestige/internal/source"
)

func TestGitSeries(t *testing.T) {
	both := func(app, db string) files {
		return chartOf("app", app).under("charts/app").and(chartOf("db", db).under("charts/db"))
	}
	plain := holding("charts/app")
	type commit struct {
		files files
		tags  []string
	}
	for name, test := range map[string]struct {
		commits []commit
		options source.Options
		want    outcome
	}{
		"bare versions":        {commits: []commit{{plain, []string{"v1.9.0"}}, {plain, []string{"v1.10.0", "nightly"}}}, want: releases("v1.9.0 v1.10.0 working-tree")},
		"dash and slash alike": {commits: []commit{{plain, []string{"app-1.0.0"}}, {plain, []string{"app/v1.1.0"}}}, want: releases("app-1.0.0 app/v1.1.0 working-tree")},
		"floating tags":        {commits: []commit{{plain, []string{"v1.2.3", "v1.2", "v1", "1.2.3"}}}, want: releases("v1.2.3 working-tree")},
		"a tag that is nearly a version": {
			commits: []commit{{plain, []string{"v1.0.0"}}, {plain, []string{"v1.0.0_fix", "db-1.0_fix"}}},
			want:    releases("v1.0.0 working-tree").noting("not named like a version: v1.0.0_fix."),
		},
		"a prefix gained":       {commits: []commit{{plain, []string{"v1.0.0"}}, {plain, []string{"app-1.1.0"}}}, want: releases("v1.0.0 app-1.1.0 working-tree").noting("with 1 of series v")},
		"series not told apart": {commits: []commit{{plain, []string{"east-1.0.0", "west-2.0.0"}}}, want: failure("2 series", "--series east  (east-1.0.0)", "--series west")},
		"series chosen": {
			[]commit{{plain, []string{"east-1.0.0", "west-2.0.0"}}}, source.Options{Series: []string{"west"}}, releases("west-2.0.0 working-tree"),
		},
		"series by the chart's name": {
			commits: []commit{{both("1.0.0", "1.0.0"), []string{"app-1.0.0", "db-1.0.0"}}, {both("1.0.0", "2.0.0"), []string{"db-2.0.0"}}},
			want:    releases("app-1.0.0 working-tree").noting("series app, as they bear"),
		},
		"series by the chart's version": {
			commits: []commit{{both("4.0.0", "1.0.0"), []string{"helm-chart-4.0.0", "app-v1.0.0", "v0.5.0"}}},
			want:    releases("helm-chart-4.0.0 working-tree").noting("series helm-chart"),
		},
		"pre-releases left out": {
			commits: []commit{{plain, []string{"v1.0.0"}}, {plain, []string{"v2.0.0-rc.1"}}},
			want:    releases("v1.0.0 working-tree").noting("pre-releases: v2.0.0-rc.1"),
		},
		"pre-releases asked for": {
			[]commit{{plain, []string{"v1.0.0"}}, {plain, []string{"v2.0.0-rc.1"}}}, source.Options{PreReleases: true}, releases("v1.0.0 v2.0.0-rc.1 working-tree"),
		},
		"only pre-releases":   {commits: []commit{{plain, []string{"v1.0.0-rc.1"}}}, want: failure("--pre-releases")},
		"every tag skipped":   {[]commit{{plain, []string{"v1.0.0"}}}, source.Options{Skip: []string{"1.0.0"}}, failure("leave no release")},
		"no tags":             {commits: []commit{{plain, nil}}, want: failure("no tags", "git fetch --tags")},
		"no tags, on purpose": {[]commit{{plain, nil}}, source.Options{NoGit: true}, releases("app")},
		"never released":      {commits: []commit{{files{"README.md": "x"}, []string{"v1.0.0"}}, {plain, nil}}, want: failure("charts/app is in none", "--path", "--no-git")},
		"added later": {
			commits: []commit{{files{"README.md": "x"}, []string{"v1.0.0"}}, {plain, []string{"v2.0.0"}}},
			want:    releases("v2.0.0 working-tree").noting("lack charts/app: v1.0.0"),
		},
		"a broken tag": {
			commits: []commit{{files{"charts/app/a.yaml": "kind: [x"}, []string{"v1.0.0"}}, {plain, []string{"v2.0.0"}}},
			want:    releases("v2.0.0 working-tree").noting("cannot be installed: v1.0.0. In v1.0.0: a.yaml:"),
		},
		"a link out of the repository": {
			commits: []commit{{files{"charts/app/a.yaml": "-> ../../../a.yaml"}, []string{"v1.0.0"}}, {plain, nil}},
			want:    failure("release v1.0.0", "escapes"),
		},
		"a chart that moved twice": {
			commits: []commit{
				{chartOf("app", "1.0.0").under("helm"), []string{"v1.0.0"}},
				{chartOf("app", "2.0.0").under("deploy/app").and(chartOf("db", "1.0.0").under("deploy/db")), []string{"v2.0.0"}},
				{chartOf("app", "2.0.0").under("charts/app"), nil},
			},
			want: releases("v1.0.0 v2.0.0 working-tree").noting("charts/app was at deploy/app up to v2.0.0"),
		},
		"manifests that moved": {
			commits: []commit{{holding("k8s"), []string{"v1.0.0"}}, {plain, []string{"v2.0.0"}}},
			want:    releases("v1.0.0 v2.0.0 working-tree").noting("was at k8s"),
		},
		"another product is no move": {
			commits: []commit{{files{"db/cm.yaml": configMap("db")}, []string{"v1.0.0"}}, {plain, []string{"v2.0.0"}}},
			want:    releases("v2.0.0 working-tree").noting("lack charts/app"),
		},
		"a move that is given": {
			[]commit{{files{"db/other.yaml": configMap("db")}, []string{"v1.0.0"}}, {plain, nil}}, source.Options{Paths: []string{"db"}}, releases("v1.0.0 working-tree"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t)
			for _, c := range test.commits {
				r.commit(c.files, c.tags...)
			}
			from(edit(t, r.path("charts/app"))).with(test.options).expect(t, test.want)
		})
	}
}

func twoTags(t *testing.T) repository {
	return newRepository(t).commit(holding("deploy"), "v1.0.0").commit(holding("other", "deploy"), "v2.0.0")
}

func TestGitWorkingTreeIsTheTarget(t *testing.T) {
	r := twoTags(t)
	files{"deploy/untracked.yaml": configMap("new")}.writeTo(t, r.dir)
	t.Chdir(r.path("other"))
	h := from("../deploy").expect(t, releases("v1.0.0 v2.0.0 working-tree"))
	if tag := h.Releases[0]; objects(tag) != "ConfigMap cm0" || tag.WorkingTree || tag.Dir != "" {
		t.Errorf("the tag is %+v", tag)
	}
	if w := h.Releases[2]; objects(w) != "ConfigMap cm1, ConfigMap new" || !w.WorkingTree || w.Dir != "../deploy" || w.RepoPath != "deploy" {
		t.Errorf("the working tree is %+v", w)
	}
	from("../deploy/cm.yaml").expect(t, releases("v1.0.0 v2.0.0"))
	if h := from("..").with(source.Options{Paths: []string{"deploy"}}).mustOpen(t); h.Releases[2].RepoPath != "deploy" {
		t.Errorf("--path at the top gives %+v", h.Releases[2])
	}
}

func TestGitCheckouts(t *testing.T) {
	all := releases("v1.0.0 v2.0.0 working-tree")
	for name, test := range map[string]struct {
		checkOut func(repository) string
		want     outcome
	}{
		"packed":           {func(r repository) string { return r.clone().dir }, all},
		"shallow":          {func(r repository) string { return r.clone("--depth=1").dir }, failure("shallow", "git fetch --unshallow --tags")},
		"without tags":     {func(r repository) string { return r.clone("--no-tags").dir }, failure("git fetch --tags")},
		"borrowed objects": {func(r repository) string { return r.clone("--reference", r.dir).dir }, all},
		"borrowed in turn": {func(r repository) string {
			shared := repository{r.t, r.t.TempDir()}
			shared.git("clone", "-q", "--shared", r.clone("--reference", r.dir).dir, ".")
			return shared.dir
		}, all},
		"packed by git maintenance": {func(r repository) string {
			r.git("maintenance", "run", "--task=loose-objects")
			r.git("prune-packed")
			return r.dir
		}, all},
		"sparse": {func(r repository) string {
			r.git("sparse-checkout", "set", "deploy")
			return r.dir
		}, all},
		"partial": {func(r repository) string {
			r.git("config", "uploadpack.allowFilter", "true")
			return r.commit(files{"deploy/cm.yaml": configMap("later")}).clone("--filter=blob:none").dir
		}, failure("partial clone", "git fetch")},
		"linked working tree": {func(r repository) string {
			dir := filepath.Join(r.t.TempDir(), "linked")
			r.git("worktree", "add", "-q", dir)
			return dir
		}, all},
		"an old commit": {func(r repository) string {
			r.git("checkout", "-q", "v1.0.0")
			return r.dir
		}, releases("v1.0.0 working-tree").noting("later than the working tree: v2.0.0")},
		"a maintenance branch": {func(r repository) string {
			r.git("checkout", "-q", "-b", "release-1.0", "v1.0.0")
			return r.commit(holding("deploy"), "v1.0.1").dir
		}, releases("v1.0.0 v1.0.1 working-tree").noting("later than the working tree: v2.0.0")},
		"a branch behind a tag on main": {func(r repository) string {
			r.git("checkout", "-q", "-b", "next", "v1.0.0")
			return r.commit(holding("deploy")).dir
		}, releases("v1.0.0 working-tree").noting("later than the working tree: v2.0.0")},
		"a release cut on its own branch": {func(r repository) string {
			r.git("reset", "-q", "--hard", "v1.0.0")
			return r.commit(holding("deploy")).dir
		}, all},
		"a linked working tree without its repository": {func(r repository) string {
			return holding("deploy").and(files{".git": "gitdir: ../gone"}).write(r.t)
		}, failure("gone, which is not there", "--no-git")},
		"SHA-256": {func(r repository) string {
			r = repository{r.t, r.t.TempDir()}
			r.git("init", "-q", "--object-format=sha256")
			return r.commit(holding("deploy"), "v1.0.0").dir
		}, failure("SHA-256", "git archive")},
		"reftable": {func(r repository) string {
			r.git("config", "extensions.refStorage", "reftable")
			return r.dir
		}, failure("git refs migrate")},
	} {
		t.Run(name, func(t *testing.T) { from(edit(t, test.checkOut(twoTags(t))+"/deploy")).expect(t, test.want) })
	}
}

func TestGitRefs(t *testing.T) {
	r := newRepository(t)
	for _, branch := range []string{"release-4.9", "release-4.10", "release-5.0"} {
		r.commit(holding("deploy")).git("branch", branch)
	}
	for name, location := range map[string]string{"local": r.dir, "remote-tracking": r.clone().dir, "remote": serveGit(t, r).URL + "/.git"} {
		t.Run(name, func(t *testing.T) {
			options := source.Options{Git: location, Paths: []string{"deploy"}, Refs: []string{"release-4.*", "main"}}
			from().with(options).expect(t, releases("release-4.9 release-4.10 main"))
			options.Refs = []string{"stable-*"}
			from().with(options).expect(t, failure("matches --refs stable-*", "release-4.9"))
		})
	}
	from(holding(".").write(t)).with(source.Options{Git: r.dir, Refs: []string{"release-5*"}}).expect(t, releases("release-5.0 working-tree"))
	from().with(source.Options{Git: t.TempDir()}).expect(t, failure("not a git repository"))
	from(r.clone("--bare").dir).expect(t, failure("give it with --git"))
}

func TestASilentGitServerTimesOut(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	options := source.Options{Git: "git://" + listener.Addr().String() + "/app"}
	options.Downloads.Timeout = 20 * time.Millisecond
	from().with(options).expect(t, failure("--fetch-timeout"))
}

func TestAWorkingTreeMayUseItsNeighbours(t *testing.T) {
	app := chartOf("app", "1.0.0")
	published := files{"app-1.0.0.tgz": app.under("app").tgz(t)}.write(t)
	app["Chart.yaml"] += "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]\n"
	r := newRepository(t).commit(app.under("app").and(chartOf("db", "1.0.0").under("db")), "v1.0.0")
	files{"app/values.yaml": "edited: true"}.writeTo(t, r.dir)
	for _, in := range []input{from(r.path("app")), from(published, r.path("app"))} {
		if target := in.mustOpen(t).Releases[1]; objects(target) != "ConfigMap app, ConfigMap db" || target.RepoPath != "app" {
			t.Errorf("%v: the target is %s at %s", in.args, objects(target), target.RepoPath)
		}
	}
	if alone, err := source.OpenRelease(t.Context(), r.path("app"), source.Options{}); err != nil || objects(alone) != "ConfigMap app, ConfigMap db" {
		t.Errorf("read alone, it is %v, %v", alone, err)
	}
}

func TestTagsOfOneVersionGoByAge(t *testing.T) {
	r := newRepository(t)
	for i, tag := range []string{"v1.0.0+2", "v1.0.0+10"} {
		t.Setenv("GIT_COMMITTER_DATE", fmt.Sprintf("2030-01-0%dT00:00:00Z", i+1))
		r.commit(holding("deploy"), tag)
	}
	from(r.path("deploy")).expect(t, releases("v1.0.0+2 v1.0.0+10"))
}

func TestSubmodules(t *testing.T) {
	shared := newRepository(t).commit(files{"a.yaml": configMap("shared")})
	r := newRepository(t).commit(files{"deploy/cm.yaml": configMap("own")}, "v1.0.0")
	r.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", shared.dir, "deploy/shared")
	r.git("commit", "-qm", "add")
	r.git("tag", "v2.0.0")
	for _, release := range from(r.path("deploy")).mustOpen(t).Releases[1:] {
		if got := objects(release); got != "ConfigMap own, ConfigMap shared" || len(release.Warnings) > 0 {
			t.Errorf("%s has %s, and warns of %v", release.Name, got, release.Warnings)
		}
	}
	without := from(r.clone().path("deploy"))
	without.expect(t, failure("release v2.0.0", "shared: a git submodule", "git submodule update"))
	unread := without.with(source.Options{Skip: []string{"2.0.0"}}).mustOpen(t).Releases[1].Unread
	if len(unread) != 1 || !strings.HasPrefix(unread[0].Error(), "shared: a git submodule that is not checked out") {
		t.Errorf("the working tree leaves unread %v", unread)
	}
}
