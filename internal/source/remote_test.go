package source_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vestige-k8s/vestige/internal/source"
)

// published is a history on a server.
type published struct {
	*server
	input
	// download is in the path of the requests for a release's content.
	download string
	// logIn stores a login where the medium's own tool keeps it.
	logIn func(*testing.T)
}

func publishers(t *testing.T) map[string]func(*testing.T) published {
	packages := packageCharts(t, chartOf("app", "1.0.0"), chartOf("app", "2.0.0"))
	return map[string]func(*testing.T) published{
		"Helm repository": func(t *testing.T) published {
			s := serveFiles(t, packages)
			return published{s, from(s.URL + "/app"), ".tgz", func(t *testing.T) {
				t.Setenv("HELM_CONFIG_HOME", t.TempDir())
				helm(t, packages, "repo", "add", "ours", s.URL, "--username", user, "--password", password)
				from("ours/app").expect(t, releases("1.0.0 2.0.0"))
			}}
		},
		"OCI chart": func(t *testing.T) published {
			s := pushCharts(t, packages)
			return published{s, from("oci://" + s.host() + "/charts/app"), "/blobs/", func(t *testing.T) {
				t.Setenv("HELM_CONFIG_HOME", files{"registry/config.json": dockerLogin(s.host())}.write(t))
			}}
		},
		"image": func(t *testing.T) published {
			s := serveRegistry(t)
			for _, version := range []string{"1.0.0", "2.0.0"} {
				s.push(t, "app:"+version, imageOf(t, nil, files{"manifests/cm.yaml": configMap("v" + version)}))
			}
			return published{s, from(s.host() + "/app"), "/blobs/", func(t *testing.T) {
				t.Setenv("DOCKER_CONFIG", files{"config.json": dockerLogin(s.host())}.write(t))
			}}
		},
		"git": func(t *testing.T) published {
			s := serveGit(t, newRepository(t).commit(holding("."), "1.0.0").commit(holding("a"), "2.0.0"))
			return published{s, from().with(source.Options{Git: s.URL + "/.git"}), "/git-upload-pack", func(t *testing.T) {
				t.Setenv("HOME", files{
					".gitconfig":       "[credential]\n\thelper = store\n",
					".git-credentials": fmt.Sprintf("http://%s:%s@%s\n", user, password, s.host()),
				}.write(t))
			}}
		},
	}
}

func TestDownloads(t *testing.T) {
	both := releases("1.0.0 2.0.0")
	behaviours := map[string]func(*testing.T, published){
		"passing faults are retried": func(t *testing.T, p published) {
			for _, fault := range []func(http.ResponseWriter, *httptest.ResponseRecorder){tooManyRequests, dropBeforeReply, dropHalfWay} {
				p.misbehave(p.download, 3, fault)
				if p.expect(t, both); p.faultsLeft() != 0 {
					t.Error("the fault was not met")
				}
			}
		},
		"a lasting fault is an error": func(t *testing.T, p published) {
			p.misbehave(p.download, -1, tooManyRequests)
			p.expect(t, failure("429"))
			p.misbehave(p.download, -1, dropHalfWay)
			p.expect(t, failure("connection dropped"))
		},
		"changed content is refused and not kept": func(t *testing.T, p published) {
			p.options.Downloads.CacheDir = t.TempDir()
			p.misbehave(p.download, -1, tamper)
			want := failure("sha256:", "release 2.0.0")
			if p.options.Git != "" {
				p.misbehave(p.download, -1, func(w http.ResponseWriter, proper *httptest.ResponseRecorder) {
					proper.Body.Bytes()[proper.Body.Len()-1] ^= 1
					_, _ = w.Write(proper.Body.Bytes())
				})
				want = failure(p.URL)
			}
			p.expect(t, want)
			p.misbehave("", 0, nil)
			p.expect(t, both)
		},
		"existing logins are used": func(t *testing.T, p published) {
			p.requireLogin()
			if _, err := p.open(t); err == nil {
				t.Fatal("read without a login")
			}
			p.logIn(t)
			p.expect(t, both)
		},
		"the cache spares downloads, and serves offline": func(t *testing.T, p published) {
			p.options.Downloads.CacheDir, p.options.Downloads.Offline = t.TempDir(), true
			p.count("")
			p.expect(t, failure("without --offline"))
			if n := p.count(""); n > 0 {
				t.Errorf("%d requests offline", n)
			}
			p.options.Downloads.Offline = false
			p.expect(t, both)
			p.count("")
			if p.expect(t, both); p.count(p.download) > 0 {
				t.Error("downloaded again")
			}
			p.options.Downloads.Offline = true
			if p.expect(t, both); p.count("") > 0 {
				t.Error("requests offline")
			}
		},
		"concurrent runs share a cache, even a damaged one": func(t *testing.T, p published) {
			p.options.Downloads.CacheDir = t.TempDir()
			for range 2 {
				var runs sync.WaitGroup
				for range 4 {
					runs.Go(func() {
						if h, err := p.open(t); err != nil || len(h.Releases) != 2 {
							t.Errorf("read %v, %v", h, err)
						}
					})
				}
				runs.Wait()
				blobs, _ := filepath.Glob(filepath.Join(p.options.Downloads.CacheDir, "*", "blobs", "*"))
				if len(blobs) == 0 {
					t.Fatal("nothing was cached")
				}
				for _, blob := range blobs {
					check(t, os.Truncate(blob, 3))
				}
			}
		},
	}
	for medium, publish := range publishers(t) {
		for name, behaviour := range behaviours {
			t.Run(medium+"/"+name, func(t *testing.T) { behaviour(t, publish(t)) })
		}
	}
}

func TestHelmRepository(t *testing.T) {
	packages := packageCharts(t, chartOf("app", "1.0.0"), chartOf("app", "1.1.0+build.2"), chartOf("app", "2.0.0-rc.1"), chartOf("db", "3.0.0"))
	s, app := serveFiles(t, packages), releases("1.0.0 1.1.0+build.2").noting("pre-releases: 2.0.0-rc.1")
	from(s.URL).expect(t, failure("holds 2 charts", "app, db"))
	from(s.URL+"/web").expect(t, failure(`no chart "web"`))
	from(s.URL+"/no/such/place").expect(t, failure("404"))
	from(s.URL+"/index.yaml#app").expect(t, app)
	from(s.URL).with(source.Options{Series: []string{"app"}}).expect(t, app)
	from(s.URL+"/db-3.0.0.tgz").expect(t, releases("3.0.0"))
	from("oci://"+pushCharts(t, packages).host()+"/charts/app").expect(t, app)

	t.Run("a local chart is the target, even with a published version", func(t *testing.T) {
		h := from(chartOf("db", "3.0.0").write(t), s.URL).expect(t, releases("3.0.0 working-tree"))
		if !h.Releases[1].WorkingTree {
			t.Error("it is not marked as a working tree")
		}
	})
	t.Run("what is left out is not downloaded", func(t *testing.T) {
		s.count("")
		from(s.URL + "/app").with(source.Options{Since: "1.1.0"}).mustOpen(t)
		if n := s.count(".tgz"); n != 1 {
			t.Errorf("%d downloads", n)
		}
	})
	t.Run("a password in the URL is used, and never shown", func(t *testing.T) {
		s.requireLogin()
		from("http://"+user+":"+password+"@"+s.host()+"/db").expect(t, releases("3.0.0"))
		for _, in := range []input{
			from("http://wrong:" + password + "@" + s.host() + "/db"),
			from().with(source.Options{Git: "http://wrong:" + password + "@" + s.host() + "/a.git"}),
		} {
			if _, err := in.open(t); err == nil || strings.Contains(err.Error(), password) {
				t.Errorf("error = %v", err)
			}
		}
	})
}

func TestChartDependencies(t *testing.T) {
	packages := packageCharts(t, chartOf("db", "1.0.0"), chartOf("db", "1.5.0"), chartOf("db", "2.0.0"))
	for name, repository := range map[string]string{"repository": serveFiles(t, packages).URL, "registry": "oci://" + pushCharts(t, packages).host() + "/charts"} {
		for constraint, want := range map[string]string{"1.0.0": "1.0.0", "^1.0.0": "1.5.0"} {
			t.Run(name+" "+constraint, func(t *testing.T) {
				app := chartOf("app", "1.0.0")
				app["Chart.yaml"] += fmt.Sprintf("dependencies: [{name: db, version: %q, repository: %q}]\n", constraint, repository)
				got := ""
				for _, m := range from(app.write(t)).mustOpen(t).Releases[0].Manifests {
					if m.Object.Name() == "db" {
						got = m.Object.Text("data", "version")
					}
				}
				if got != want {
					t.Errorf("db is at %q, want %s", got, want)
				}
			})
		}
	}
}

func TestImages(t *testing.T) {
	s, cm := serveRegistry(t), configMap
	t.Run("upper layers replace and hide lower ones", func(t *testing.T) {
		image := imageOf(t, nil,
			files{"manifests/a.yaml": cm("replaced"), "manifests/b.yaml": cm("hidden"), "manifests/sub/c.yaml": cm("hidden"), "/manifests/d.yaml": cm("lower")},
			files{"manifests/a.yaml": cm("upper"), "manifests/.wh.b.yaml": "", "manifests/sub/+.yaml": cm("beside"), "manifests/sub/.wh..wh..opq": ""})
		if got := objects(from(s.push(t, "layers:1.0", image)).mustOpen(t).Releases[0]); got != "ConfigMap beside, ConfigMap lower, ConfigMap upper" {
			t.Errorf("objects = %s", got)
		}
	})
	from(s.push(t, "other:1.0", imageOf(t, nil, files{"bin/sh": "binary"}))).expect(t, failure("other:1.0", "not a release image"))
	from(s.push(t, "entry:1.0", imageOf(t, nil, files{"../manifests/a.yaml": cm("a")}))).expect(t, failure("reaches outside"))
	from(s.push(t, "link:1.0", imageOf(t, nil, files{"manifests/a.yaml": "-> /etc/a.yaml", "etc/a.yaml": cm("a")}))).expect(t, failure("escapes"))
	from(s.host()+"/other:9.9").expect(t, failure("other:9.9", "MANIFEST_UNKNOWN"))

	t.Run("a pull secret", func(t *testing.T) {
		in := from(s.push(t, "private:1.0", imageOf(t, nil, holding("manifests"))))
		s.requireLogin()
		in.expect(t, failure("--registry-config"))
		in.options.Registry.AuthFile = files{"secret.json": dockerLogin(s.host())}.write(t) + "/secret.json"
		in.expect(t, releases("1.0"))
	})
}

func TestFaultsOfURLsQuoteNoPasswordOrWebPage(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/charts/index.yaml" {
			fmt.Fprint(w, "entries: [")
			return
		}
		http.Error(w, "<html>hunter2</html>", http.StatusNotFound)
	}))
	defer web.Close()
	host := web.Listener.Addr().String()
	for want, in := range map[string]input{
		"cannot hold a login":            from("oci://u:hunter2@" + host + "/app"),
		"give it with --git":             from("ssh://u:hunter2@" + host + "/app"),
		"404 Not Found":                  from("oci://" + host + "/app"),
		"no such repository":             from().with(source.Options{Git: web.URL + "/app.git"}),
		"not a chart repository's index": from(web.URL + "/charts/app"),
	} {
		if _, err := in.open(t); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
