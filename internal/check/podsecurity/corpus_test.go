package podsecurity

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// readAll parses the files under dir that match any of the patterns.
func readAll(t *testing.T, dir string, patterns ...string) object.Set {
	t.Helper()
	set := object.Set{}
	for _, pattern := range patterns {
		files, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, file := range files {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			parsed, err := manifest.Parse(file, data)
			if err != nil {
				t.Fatal(err)
			}
			for _, doc := range parsed.Docs {
				set[doc.Object.ID()] = doc.Object
			}
		}
	}
	return set
}

func TestRealPodsValidateUnchangedUnderTheirSCC(t *testing.T) {
	cluster := readAll(t, testenv.Shared(t, "dumps", "ocp-4.8.11-must-gather"),
		"*/cluster-scoped-resources/security.openshift.io/*/*.yaml", "*/namespaces/*/*.yaml", "*/namespaces/*/core/pods.yaml")
	e := NewEvaluator(cluster, Options{Release: 8, NoDefaults: true})
	recorded := 0
	for _, id := range cluster.OfKind("", "Pod") {
		pod, err := object.To[corev1.Pod](cluster[id])
		if err != nil {
			t.Fatal(err)
		}
		ns, name := e.namespace(id.Namespace), pod.Annotations[scc.SCCAnnotation]
		if bypassed := runlevel.Bypassed(ns.Name, ns.Labels); bypassed != (name == "") {
			t.Errorf("%s records the SCC %q, and bypassed is %v", id, name, bypassed)
		}
		if name == "" {
			continue
		}
		recorded++
		trial, err := e.SCCs().Try(name, pod, ns.Namespace)
		if err != nil || ns.assumed || len(trial.Errors) > 0 || len(trial.Filled) > 0 {
			t.Errorf("%s under %s: %v, refused %v, filled %v", id, name, err, trial.Errors, trial.Filled)
		}
	}
	if recorded == 0 {
		t.Fatal("no pod records its SCC")
	}
	t.Logf("%d pods", recorded)
}

func TestDefaultsMatchEachReleasesManifests(t *testing.T) {
	dirs, _ := filepath.Glob(testenv.Shared(t, "corpus", "openshift", "4.*"))
	compared := 0
	for _, dir := range dirs {
		release, err := ocp.Parse(filepath.Base(dir))
		if err != nil {
			t.Fatal(err)
		}
		shipped := readAll(t, dir, "release-manifests/*kube-apiserver-operator_00_*scc*")
		if len(shipped) == 0 {
			continue // the oldest releases made their SCCs in code
		}
		compared++
		var names []string
		for _, c := range scc.Defaults(release, 0) {
			names = append(names, SCCKind+" "+c.Name)
			o := shipped[object.ID{Group: securityv1.GroupName, Kind: SCCKind, Name: c.Name}]
			want, err := object.To[securityv1.SecurityContextConstraints](o)
			if err != nil {
				t.Fatal(err)
			}
			scc.Default(want)
			if want.ObjectMeta = c.ObjectMeta; !equality.Semantic.DeepEqual(c, want) {
				t.Errorf("%s:\n got %v\nwant %v", release, c, want)
			}
		}
		roles, bindings := rbac.Defaults(release)
		for _, role := range roles {
			names = append(names, "ClusterRole "+role.Name)
		}
		for _, binding := range bindings {
			names = append(names, "ClusterRoleBinding "+binding.Name)
		}
		var want []string
		for id := range shipped {
			want = append(want, id.String())
		}
		if slices.Sort(names); !slices.Equal(names, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s:\n got %s\nwant %s", release, strings.Join(names, ", "), strings.Join(slices.Sorted(slices.Values(want)), ", "))
		}
	}
	if compared == 0 {
		t.Fatal("no release ships SCCs")
	}
}

// freshCluster is the release in which leftover run levels stopped real pods.
func freshCluster(t testing.TB) object.Set {
	t.Helper()
	dir := testenv.Shared(t, "corpus", "openshift-4.11-fc", "4.11.0-fc.3")
	release, err := payload.Load(tree.Tree{FS: os.DirFS(dir), Name: filepath.Base(dir)}, payload.Options{})
	if err != nil {
		t.Fatal(err)
	}
	cluster := object.Set{}
	for _, m := range release.Manifests {
		if m.Object.Annotation("release.openshift.io/delete") == "" {
			cluster[m.Object.ID()] = m.Object
		}
	}
	return cluster
}

func notStarting(t testing.TB, cluster object.Set, options Options) []string {
	e := NewEvaluator(cluster, options)
	var names []string
	for id, o := range cluster {
		verdicts, err := e.Evaluate(o)
		if err != nil {
			t.Fatal(err)
		}
		if len(verdicts) > 0 && verdicts[0].Starts != StartsYes {
			names = append(names, id.String()+" "+string(verdicts[0].StoppedBy))
		}
	}
	slices.Sort(names)
	return names
}

func TestLeftoverRunLevelsStopTheWorkloadsThatReallyFailed(t *testing.T) {
	fresh := freshCluster(t)
	upgraded := maps.Clone(fresh)
	for _, name := range []string{"controller-manager", "controller-manager-operator", "cloud-credential-operator", "apiserver-operator", "service-ca-operator"} {
		id := object.NamespaceID("openshift-" + name)
		upgraded[id] = fresh[id].With("1", "metadata", "labels", runlevel.Label)
	}
	anyway := notStarting(t, fresh, Options{Release: 11})
	t.Logf("not known to start on a fresh cluster: %q", anyway)
	got := slices.DeleteFunc(notStarting(t, upgraded, Options{Release: 11, Born: 3}), func(name string) bool { return slices.Contains(anyway, name) })
	want := []string{
		"DaemonSet openshift-controller-manager/controller-manager kubelet",
		"Deployment openshift-cloud-credential-operator/cloud-credential-operator kubelet",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

// BenchmarkCluster builds an evaluator and judges every workload of a release, as a replay does for each birth.
func BenchmarkCluster(b *testing.B) {
	cluster, options := freshCluster(b), Options{Release: 11, Decoder: &object.Decoder{}}
	notStarting(b, cluster, options)
	b.ReportAllocs()
	for b.Loop() {
		notStarting(b, cluster, options)
	}
}
