// Package hack tests the scripts beside it.
package hack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func program(name string) string { return "#!/bin/sh\necho " + name + "\n" }

func pack(t *testing.T, name string, files map[string]string) string {
	t.Helper()
	var b bytes.Buffer
	var errs []error
	if strings.HasSuffix(name, ".zip") {
		archive := zip.NewWriter(&b)
		for file, text := range files {
			w, err := archive.Create(file)
			_, writeErr := w.Write([]byte(text))
			errs = append(errs, err, writeErr)
		}
		errs = append(errs, archive.Close())
	} else {
		zipped := gzip.NewWriter(&b)
		archive := tar.NewWriter(zipped)
		for file, text := range files {
			err := archive.WriteHeader(&tar.Header{Name: file, Mode: 0o644, Size: int64(len(text))})
			_, writeErr := archive.Write([]byte(text))
			errs = append(errs, err, writeErr)
		}
		errs = append(errs, archive.Close(), zipped.Close())
	}
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// downloads are laid out as the projects publish them; each program prints its name.
func downloads(t *testing.T, system, etcdSuffix string) map[string]string {
	t.Helper()
	site := map[string]string{}
	bare := func(url, content string) {
		site[url], site[url+".sha256"] = content, fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	}
	listed := func(url, sums, member, name string) {
		site[url] = pack(t, url, map[string]string{member: program(name)})
		site[path.Join(path.Dir(url), sums)] = fmt.Sprintf("00  other.tar.gz\n%x  %s\n", sha256.Sum256([]byte(site[url])), path.Base(url))
	}
	const kubernetes = "/dl.k8s.io/release/v1.34.3/"
	bare(kubernetes+"bin/"+system+"/arm64/kubectl", program("kubectl"))
	source := map[string]string{"go.mod": "module k8s.io/kubernetes\n"}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager"} {
		bare(kubernetes+"bin/linux/arm64/"+name, program(name))
		source["cmd/"+name+"/main.go"] = fmt.Sprintf("package main\nfunc main() { println(%q) }\n", name)
	}
	bare(kubernetes+"kubernetes-src.tar.gz", pack(t, ".tar.gz", source))
	platform := system + "-arm64"
	listed("/github.com/etcd-io/etcd/releases/download/v3.6.4/etcd-v3.6.4-"+platform+etcdSuffix, "SHA256SUMS", "etcd-v3.6.4-"+platform+"/etcd", "etcd")
	for name, version := range map[string]string{"helm": "4.2.0", "helm3": "3.19.0"} {
		file := "helm-v" + version + "-" + platform + ".tar.gz"
		listed("/get.helm.sh/"+file, file+".sha256sum", platform+"/helm", name)
	}
	const lint = "golangci-lint-2.12.2-"
	listed("/github.com/golangci/golangci-lint/releases/download/v2.12.2/"+lint+platform+".tar.gz", lint+"checksums.txt", lint+platform+"/golangci-lint", "golangci-lint")
	listed("/github.com/rhysd/actionlint/releases/download/v1.7.12/actionlint_1.7.12_"+system+"_arm64.tar.gz", "actionlint_1.7.12_checksums.txt", "actionlint", "actionlint")
	return site
}

func serve(site map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if content, ok := site[r.URL.Path]; ok {
			fmt.Fprint(w, content)
		} else {
			http.NotFound(w, r)
		}
	}
}

// script runs as on another system, against a mirror on loopback.
func script(t *testing.T, dir, system string, mirror http.Handler, args ...string) *exec.Cmd {
	t.Helper()
	server := httptest.NewServer(mirror)
	t.Cleanup(server.Close)
	fakes := t.TempDir()
	uname := "#!/bin/sh\n[ $1 = -s ] && echo " + system + " || echo arm64\n"
	if err := os.WriteFile(filepath.Join(fakes, "uname"), []byte(uname), 0o700); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "./tools.sh", args...)
	cmd.Env = append(os.Environ(), "TOOLS_DIR="+dir, "TOOLS_SOURCE=upstream", "TOOLS_MIRROR="+server.URL,
		"no_proxy=127.0.0.1", "PATH="+fakes+":"+os.Getenv("PATH"))
	return cmd
}

func TestToolsAreDownloadedOnce(t *testing.T) {
	for system, etcdSuffix := range map[string]string{"Linux": ".tar.gz", "Darwin": ".zip"} {
		dir := filepath.Join(t.TempDir(), "with space")
		for _, site := range []map[string]string{downloads(t, strings.ToLower(system), etcdSuffix), nil} {
			if out, err := script(t, dir, system, serve(site)).CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", system, err, out)
			}
		}
		for name := range strings.FieldsSeq("kube-apiserver kube-controller-manager etcd kubectl helm helm3 golangci-lint actionlint") {
			if out, err := exec.CommandContext(t.Context(), filepath.Join(dir, "bin", name)).CombinedOutput(); string(out) != name+"\n" {
				t.Errorf("%s: %s prints %q: %v", system, name, out, err)
			}
		}
	}
}

func requireEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestAWrongChecksumInstallsNothing(t *testing.T) {
	dir, site := t.TempDir(), downloads(t, "linux", ".tar.gz")
	site["/dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubectl"] += "# altered"
	if out, err := script(t, dir, "Linux", serve(site), "kubectl").CombinedOutput(); err == nil || !strings.Contains(string(out), "does not match its checksum") {
		t.Errorf("got %v\n%s", err, out)
	}
	requireEmpty(t, dir)
}

func TestAnInterruptLeavesNothing(t *testing.T) {
	dir, asked := t.TempDir(), make(chan struct{})
	cmd := script(t, dir, "Linux", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	}), "kubectl")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case <-asked:
	case err := <-exited:
		t.Fatalf("the script downloaded nothing: %v", err)
	}
	if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if <-exited == nil {
		t.Error("the script claimed success")
	}
	requireEmpty(t, dir)
}
