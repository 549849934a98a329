package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier/ssa"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/histgen"
)

const (
	argoManager  = "argocd-controller"
	argoTracking = "argocd.argoproj.io/tracking-id"
)

// syncArgoCD runs the commands whose code Argo CD calls. Its engine cannot be imported, so
// which command an object gets, and what is pruned or deleted as a hook, is decided here.
func (in *install) syncArgoCD(t *testing.T, r histgen.Release) (complaints string) {
	t.Helper()
	definitions, objects := r.Definitions, r.Objects
	if r.Chart {
		definitions, objects = nil, nil
		rendered, err := in.command(t, "helm", "template", in.Name, in.chart(r), "--namespace", in.Name, "--include-crds").Output()
		if err != nil {
			t.Fatalf("helm template: %v", err)
		}
		for _, doc := range testenv.Docs(t, string(rendered)) {
			if slices.ContainsFunc(r.Definitions, func(crd object.Object) bool { return crd.ID() == doc.Object.ID() }) {
				definitions = append(definitions, doc.Object)
			} else {
				objects = append(objects, doc.Object)
			}
		}
	}
	complaints = in.writeAsArgoCD(t, definitions)
	in.waitForSchemas(t, r)

	var due, afterwards []object.Object
	ordinary := map[object.ID]bool{}
	for _, o := range objects {
		if isExcluded(o.Kind()) {
			continue
		}
		events, policies := o.Annotation("argocd.argoproj.io/hook")+o.Annotation("helm.sh/hook"), o.Annotation("argocd.argoproj.io/hook-delete-policy")+o.Annotation("helm.sh/hook-delete-policy")
		before := containsAny(events, "PreSync", "pre-install", "pre-upgrade")
		after := containsAny(events, "PostSync", "post-install", "post-upgrade") && !r.Fails
		// A hook that runs first is no longer an ordinary object when pruning comes.
		ordinary[o.ID()] = events == "" || before
		if events == "" || before || after {
			due = append(due, o)
		}
		if (before || after) && (policies == "" || strings.Contains(policies, "before-hook-creation")) {
			in.delete(t, o.ID())
		}
		if (before || after) && (r.Fails && strings.Contains(policies, "hook-failed") || !r.Fails && containsAny(policies, "HookSucceeded", "hook-succeeded")) {
			afterwards = append(afterwards, o)
		}
	}
	for _, id := range objectsOf(in.History) {
		live := in.get(t, id)
		if in.Prune && !ordinary[id] && !isExcluded(id.Kind) && live.Annotation(argoTracking) != "" && !hasOption(live, "Prune=false") &&
			live.Annotation("argocd.argoproj.io/hook")+live.Annotation("helm.sh/hook") == "" {
			in.delete(t, id)
		}
	}
	complaints += in.writeAsArgoCD(t, due)
	for _, o := range afterwards {
		in.delete(t, o.ID())
	}
	return complaints
}

// isExcluded is true of the kinds that Argo CD's stock configuration leaves alone.
func isExcluded(kind string) bool { return kind == "Endpoints" || kind == "EndpointSlice" }

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

func hasOption(o object.Object, option string) bool {
	return strings.Contains(o.Annotation("argocd.argoproj.io/sync-options"), option)
}

func (in *install) writeAsArgoCD(t *testing.T, objects []object.Object) (complaints string) {
	t.Helper()
	var rbac []object.Object
	byCommand := map[string][]object.Object{}
	for _, o := range objects {
		id := o.ID()
		if !id.IsCRD() {
			o = o.With(fmt.Sprintf("%s:%s/%s:%s/%s", in.Name, id.Group, id.Kind, in.Name, id.Name), "metadata", "annotations", argoTracking)
		}
		live, serverSide := in.get(t, id), in.ArgoServerSide || hasOption(o, "ServerSideApply=true")
		if serverSide && live != nil {
			if _, err := ssa.TakeOver(in.api, live, sets.New("kubectl-client-side-apply"), argoManager); err != nil {
				t.Fatal(err)
			}
		}
		command, replaces := "apply", hasOption(o, "Replace=true") || hasOption(live, "Replace=true")
		switch {
		case replaces && live == nil:
			command = "create"
		case replaces:
			command = "replace"
		case serverSide:
			command += " --server-side --force-conflicts"
		case id.Group == "rbac.authorization.k8s.io":
			rbac = append(rbac, o)
		}
		if command != "create" && (hasOption(o, "Force=true") || hasOption(live, "Force=true")) {
			command += " --force"
		}
		byCommand[command] = append(byCommand[command], o)
	}
	if rbac != nil {
		// The command takes no field manager, so the server derives one from the program's name.
		reconcile := in.command(t, "kubectl", "auth", "reconcile", "--filename", fileOf(t, rbac))
		reconcile.Args[0] = "argocd-application-controller"
		complaints = complaintsOf(reconcile)
	}
	for _, command := range slices.Sorted(maps.Keys(byCommand)) {
		complaints += in.kubectl(t, byCommand[command], append(strings.Fields(command), "--field-manager", argoManager)...)
	}
	return complaints
}

func (c *cluster) get(t *testing.T, id object.ID) object.Object {
	t.Helper()
	return c.do(t, apiserver.Request{Verb: apiserver.Get, ID: id})
}

func (c *cluster) delete(t *testing.T, id object.ID) {
	t.Helper()
	c.do(t, apiserver.Request{Verb: apiserver.Delete, ID: id})
}
