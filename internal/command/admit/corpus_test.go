package admit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// TestSoftwareThatRunsOnOpenShiftStarts guards against false alarms.
func TestSoftwareThatRunsOnOpenShiftStarts(t *testing.T) {
	corpus := testenv.Shared(t, "corpus")
	var dirs []string
	for _, pattern := range []string{"openshift/4.3", "openshift/4.11", "openshift/4.20", "olm/*/*", "helm/podinfo/6.1*"} {
		matches, _ := filepath.Glob(filepath.Join(corpus, pattern))
		dirs = append(dirs, matches...)
	}
	if len(dirs) == 0 {
		t.Fatal("the corpus has none of these releases")
	}
	for _, dir := range dirs {
		t.Run(strings.TrimPrefix(dir, corpus), func(t *testing.T) {
			release, _ := ocp.Parse(filepath.Base(dir)) // the default for what is not OpenShift itself
			loaded, err := Loader{Release: release}.Load(t.Context(), []string{dir})
			if err != nil {
				t.Fatal(err)
			}
			r, err := Run(t.Context(), loaded.Docs, Options{Cluster: podsecurity.Options{Release: release}, Namespace: "example"})
			if err != nil || len(r.Results) == 0 {
				t.Fatalf("no workload was judged: %v", err)
			}
			for _, result := range r.Results {
				if result.Starts != podsecurity.StartsYes {
					t.Errorf("%s: %s", result.ID, result.Why)
				}
				if _, err := os.Stat(result.File); err != nil {
					t.Errorf("%s is placed in a file that cannot be opened: %v", result.ID, err)
				}
			}
		})
	}
}
