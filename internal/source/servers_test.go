package source_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

const user, password = "reader", "s3cret-word"

// server is an HTTP server on loopback that can ask for a login and misbehave.
type server struct {
	*httptest.Server
	mutex     sync.Mutex
	needLogin bool
	// fault answers the next faults requests whose path holds faultPath, given the proper reply.
	fault     func(http.ResponseWriter, *httptest.ResponseRecorder)
	faultPath string
	faults    int
	requests  []string
}

func serve(t testing.TB, handler http.Handler) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		s.requests = append(s.requests, r.URL.Path)
		name, secret, _ := r.BasicAuth()
		refused := s.needLogin && (name != user || secret != password)
		fault := s.fault
		if refused || s.faults == 0 || !strings.Contains(r.URL.Path, s.faultPath) {
			fault = nil
		} else {
			s.faults--
		}
		s.mutex.Unlock()
		switch {
		case refused:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case fault != nil:
			proper := httptest.NewRecorder()
			handler.ServeHTTP(proper, r)
			fault(w, proper)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) host() string { return strings.TrimPrefix(s.URL, "http://") }

func (s *server) requireLogin() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.needLogin = true
}

func (s *server) misbehave(path string, times int, fault func(http.ResponseWriter, *httptest.ResponseRecorder)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.faultPath, s.faults, s.fault = path, times, fault
}

func (s *server) faultsLeft() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.faults
}

// count returns how many requests since the last call had the text in their path.
func (s *server) count(text string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	n := 0
	for _, path := range s.requests {
		if strings.Contains(path, text) {
			n++
		}
	}
	s.requests = nil
	return n
}

func tooManyRequests(w http.ResponseWriter, _ *httptest.ResponseRecorder) {
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(http.StatusTooManyRequests)
}

func dropBeforeReply(http.ResponseWriter, *httptest.ResponseRecorder) { panic(http.ErrAbortHandler) }

func dropHalfWay(w http.ResponseWriter, proper *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), proper.Header())
	w.Header().Set("Content-Length", strconv.Itoa(proper.Body.Len()))
	_, _ = w.Write(proper.Body.Bytes()[:proper.Body.Len()/2])
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

// tamper changes a byte that gzip does not check, so that only the digest can tell.
func tamper(w http.ResponseWriter, proper *httptest.ResponseRecorder) {
	body := proper.Body.Bytes()
	body[5] ^= 1
	_, _ = w.Write(body)
}

func serveFiles(t testing.TB, dir string) *server { return serve(t, http.FileServer(http.Dir(dir))) }

func serveRegistry(t testing.TB) *server {
	return serve(t, registry.New(registry.Logger(log.New(io.Discard, "", 0))))
}

// serveGit serves a repository as /.git with git's own server.
func serveGit(t testing.TB, r repository) *server {
	git, err := exec.LookPath("git")
	check(t, err)
	return serve(t, &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1"}})
}

func helm(t testing.TB, dir string, args ...string) { run(t, dir, testenv.Binary(t, "helm"), args...) }

// packageCharts returns a folder that Helm has made a chart repository.
func packageCharts(t testing.TB, charts ...files) string {
	dir, args := t.TempDir(), []string{"package"}
	for _, chart := range charts {
		args = append(args, chart.write(t))
	}
	helm(t, dir, args...)
	helm(t, dir, "repo", "index", ".")
	return dir
}

// pushCharts has Helm push a folder's packages under /charts.
func pushCharts(t testing.TB, dir string) *server {
	s := serveRegistry(t)
	packages, _ := filepath.Glob(filepath.Join(dir, "*.tgz"))
	for _, tgz := range packages {
		helm(t, dir, "push", "--plain-http", tgz, "oci://"+s.host()+"/charts")
	}
	return s
}

func dockerLogin(host string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

func imageOf(t testing.TB, labels map[string]string, layers ...files) v1.Image {
	image, err := mutate.Config(empty.Image, v1.Config{Labels: labels})
	check(t, err)
	for _, layer := range layers {
		image, err = mutate.AppendLayers(image, static.NewLayer([]byte(layer.tgz(t)), types.DockerLayer))
		check(t, err)
	}
	return image
}

// releaseImage lays a payload out as OpenShift does: a system, the operator's own manifests, then everyone's.
func releaseImage(t testing.TB, payload files) v1.Image {
	system := files{"usr/bin/tool": "binary", "bin": "-> /usr/bin", "etc/other.yaml": configMap("not-in-the-payload")}
	own, rest := files{}, files{}
	for name, text := range payload {
		if strings.HasPrefix(name, "manifests/") {
			own[name] = text
		} else {
			rest[name] = text
		}
	}
	return imageOf(t, nil, system, own, rest)
}

func (s *server) push(t testing.TB, repositoryAndTag string, image v1.Image) string {
	reference, err := name.ParseReference(s.host() + "/" + repositoryAndTag)
	check(t, err)
	check(t, remote.Write(reference, image))
	return reference.String()
}

func writeLayout(t testing.TB, images map[string]v1.Image) string {
	dir, err := layout.Write(t.TempDir(), empty.Index)
	check(t, err)
	for tag, image := range images {
		check(t, dir.AppendImage(image, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})))
	}
	return string(dir)
}
