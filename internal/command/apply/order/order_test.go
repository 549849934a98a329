package order

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// stagesOf takes lines of "file kind name [namespace]". It joins a lane with " ", lanes with " | " and stages with " > ".
func stagesOf(lines ...string) string {
	groups := map[string]string{
		"Job": "batch", "Deployment": "apps", "RoleBinding": "rbac.authorization.k8s.io", "Role": "rbac.authorization.k8s.io", "Widget": "example.com",
		object.CRDKind: object.CRDGroup, "ValidatingWebhookConfiguration": "admissionregistration.k8s.io",
	}
	var items []Item
	for _, line := range lines {
		words := strings.Fields(line)
		item := Item{File: words[0], ID: object.ID{Group: groups[words[1]], Kind: words[1], Name: words[2]}}
		for _, namespace := range words[3:] {
			item.Needs = append(item.Needs, object.NamespaceID(namespace))
		}
		items = append(items, item)
	}
	var stages []string
	for _, stage := range Stages(items) {
		var lanes []string
		for _, lane := range stage {
			var names []string
			for _, id := range lane.IDs {
				names = append(names, id.Name)
			}
			lanes = append(lanes, strings.Join(names, " "))
		}
		stages = append(stages, strings.Join(lanes, " | "))
	}
	return strings.Join(stages, " > ")
}

func TestStages(t *testing.T) {
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"lanes within a level, levels in turn": {
			[]string{"0000_10_a_1 Secret a1", "0000_10_a_2 Secret a2", "0000_10_b_1 Secret b", "0000_20_a_1 Secret c"}, "a1 a2 | b > c"},
		"levels go by number, across folders": {
			[]string{"manifests/0000_90_a_1 Secret late", "release-manifests/0000_5_a_1 Secret early"}, "early > late"},
		"a Job stands alone": {
			[]string{"0000_10_a_1 Secret a", "0000_10_b_1 Secret b1", "0000_10_b_2 Job job", "0000_10_b_3 Secret b3", "0000_10_c_1 Secret c"}, "a | b1 > job > b3 | c"},
		"a Namespace stays in its lane": {
			[]string{"0000_10_a_1 Secret a", "0000_20_b_1 Namespace n", "0000_20_b_2 Secret b n"}, "a > n b"},
		"unless it is needed earlier": {
			[]string{"0000_10_a_1 Secret a n", "0000_20_b_1 Namespace n"}, "n > a"},
		"other files go by kind": {
			[]string{"a ValidatingWebhookConfiguration hook", "a Deployment web", "a Widget w", "a RoleBinding binding", "z Role role", "z Namespace n", "z CustomResourceDefinition crd"},
			"n crd > role > binding > web w > hook"},
		"a Job among other files has its configuration": {
			[]string{"a Deployment db", "b Job migrate", "c Deployment web", "d Secret key"}, "key > db > migrate > web"},
		"other files keep their place among levels": {
			[]string{"0000_10_a_1 Secret a", "0001_x Secret x", "z Namespace n"}, "n > a > x"},
	} {
		if got := stagesOf(c.lines...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
