package allocate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// namespace takes annotations as short KEY=VALUE pairs.
func namespace(name string, annotations ...string) string {
	text := fmt.Sprintf("---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: %s\n  annotations:\n", name)
	for _, pair := range annotations {
		key, value, _ := strings.Cut(pair, "=")
		if !strings.Contains(key, "/") {
			key = "openshift.io/sa.scc." + key
		}
		text += fmt.Sprintf("    %s: %q\n", key, value)
	}
	return text
}

func TestAllocation(t *testing.T) {
	// Four blocks, whose levels are s0:c1,c0, s0:c3,c2, s0:c5,c0 and s0:c6,c0.
	allocator := uidrange.DefaultAllocator()
	allocator.Pool = uidrange.Pool{Start: 100, End: 139, BlockSize: 10}
	tests := []struct {
		name, manifests string
		names           []string
		// want has a line for each namespace and warning, or the error.
		want string
	}{
		{"goes down from the top, in name order", namespace("b"), []string{"a", "b", "a"}, "a 130/10 130/10 s0:c6,c0\nb 120/10 120/10 s0:c5,c0"},
		{"completes a range that is there", namespace("a") + namespace("b", "uid-range=130/10"), nil, "a 120/10 120/10 s0:c5,c0\nb 130/10 130/10 s0:c6,c0"},
		{"avoids every block that an odd range touches", namespace("a", "uid-range=125-131", "mcs=s0:c9,c9"), []string{"b"}, "a 125-131 125/7 s0:c9,c9\nb 110/10 110/10 s0:c3,c2"},
		{"avoids groups and levels in use", namespace("z", "uid-range=5/5", "supplemental-groups=1/1,139/1", "mcs=s0:c0,c5"), []string{"a"}, "a 110/10 110/10 s0:c3,c2\nz 5/5 1/1,139/1 s0:c0,c5"},
		{"gives a range outside the pool a level of its own", namespace("a", "uid-range=5/5"), []string{"b"}, "a 5/5 5/5 s0:c6,c0\nb 120/10 120/10 s0:c5,c0"},
		{"takes a Project for its Namespace", strings.Replace(namespace("b", "uid-range=130/10"), "v1\nkind: Namespace", "project.openshift.io/v1\nkind: Project", 1),
			[]string{"a"}, "a 120/10 120/10 s0:c5,c0\nb 130/10 130/10 s0:c6,c0"},
		{"gives two manifests of a namespace one range", namespace("a") + namespace("a", "uid-range=100/10"), nil, "a 100/10 100/10 s0:c1,c0"},
		{"passes over delete manifests and placeholders", namespace("a", "release.openshift.io/delete=true") + namespace("${NS}"), nil, `test.yaml:9: left out, as "${NS}" is not a namespace's name`},
		{"keeps an overlap, and says so", namespace("a", "uid-range=5/5", "mcs=s0:c1") + namespace("b", "uid-range=9/5", "mcs=s0:c2"), nil,
			"a 5/5 5/5 s0:c1\nb 9/5 9/5 s0:c2\nnamespaces a (5/5) and b (9/5) share UIDs"},
		{"refuses a malformed range", namespace("a", "uid-range=abc"), nil, `test.yaml:7: openshift.io/sa.scc.uid-range of namespace a is "abc", which admits no pod`},
		{"refuses a malformed level", namespace("a", "mcs=junk"), nil, `test.yaml:7: openshift.io/sa.scc.mcs of namespace a is "junk"`},
		{"refuses manifests that disagree", namespace("a", "mcs=s0:c1") + namespace("a", "mcs=s0:c2"), nil, `test.yaml:14: openshift.io/sa.scc.mcs of namespace a is "s0:c2" here and "s0:c1" in another manifest`},
		{"refuses a name that could leave a folder", namespace("a"), []string{"../b"}, `"../b" is not a namespace's name: use up to`},
		{"says when the pool is spent", namespace("a"), []string{"b", "c", "d", "e"}, "the UID pool 100-139/10 has no block left for namespace e"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			plan, err := New(allocator, testenv.Docs(t, test.manifests), test.names)
			got := fmt.Sprint(err)
			if err == nil {
				var lines []string
				for _, ns := range plan.Namespaces {
					a := ns.Annotations
					lines = append(lines, fmt.Sprint(ns.Name, " ", a[uidrange.UIDRangeAnnotation], " ", a[uidrange.SupplementalGroupsAnnotation], " ", a[uidrange.MCSAnnotation]))
				}
				got = strings.Join(append(lines, plan.Warnings...), "\n")
			}
			if !strings.HasPrefix(got, test.want) || strings.Count(got, "\n") != strings.Count(test.want, "\n") {
				t.Errorf("got\n%s\nwant\n%s", got, test.want)
			}
		})
	}
}

func TestAnEmittedNamespaceHasItsLabelsButNoMarkers(t *testing.T) {
	plan, err := New(uidrange.DefaultAllocator(), testenv.Docs(t, namespace("a")+"  labels: {team: shop, old-: ''}\n"), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := finding.Text(plan.Objects()[0].Map("metadata", "labels")); got != `{"team":"shop"}` {
		t.Errorf("got %s", got)
	}
}

func TestLateTakesOnlyNamespacesThatWaited(t *testing.T) {
	audit := &finding.Report{Findings: []finding.Finding{
		{Rule: "uid-range-late", ID: object.NamespaceID("a")},
		{Rule: "scc-bypassed", ID: object.NamespaceID("b")},
		{Rule: "uid-range-missing", ID: object.NamespaceID("c")},
	}}
	if got := Late(audit); !slices.Equal(got, []string{"a", "c"}) {
		t.Errorf("got %v", got)
	}
}
