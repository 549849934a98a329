// Package fixcluster repairs what an audit found in a live cluster, as far as that is proven and safe.
package fixcluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/command/audit"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// Request says what to repair. The zero value is what the records or the history prove.
type Request struct {
	// IDs, if any, are the only findings to repair, and need no proof.
	IDs           []string
	DeleteOrphans bool
	// Adopt names untracked objects for Manager to own.
	Adopt   []object.ID
	Manager string
	// UndoFile is where to record the changes. If it is "", they are only planned.
	UndoFile string
}

// Skip is a finding that stays, and why.
type Skip struct {
	Finding  string           `json:"id"`
	Rule     string           `json:"rule"`
	Severity finding.Severity `json:"severity"`
	object.ID
	Path object.Path `json:"path,omitempty"`
	Why  string      `json:"why"`
	// Named means that the user asked for it.
	Named bool `json:"-"`
}

// Restart is a workload whose pods were admitted during a bypass that is ending.
type Restart struct {
	object.ID
	Pods    []string `json:"pods"`
	Command string   `json:"command"`
}

// Run plans the repair, dry-runs and checks it, and makes it if the request has
// an undo file. If it fails midway, the summary still says what was done.
func Run(ctx context.Context, client *kube.Client, audited *audit.Result, request Request) (*Summary, error) {
	e := &orphanage{}
	if request.DeleteOrphans {
		if err := e.read(ctx, client, audited); err != nil {
			return nil, err
		}
	}
	changes, skipped, err := plan(audited, e, request)
	if err != nil {
		return nil, err
	}
	writer := guard.Writer{Client: client}
	results, err := writer.Rehearse(ctx, changes)
	if err == nil {
		results, err = joinRefused(ctx, writer, results)
	}
	if err != nil {
		return nil, err
	}
	e.withholdChanged(results)
	withhold(audited, results)
	planned := slices.ContainsFunc(results, func(r guard.Result) bool { return r.Outcome == guard.Planned })
	if request.UndoFile != "" {
		results, err = writer.Apply(ctx, results, request.UndoFile)
	}
	s := newSummary(results, request.UndoFile != "")
	s.Skipped, s.Restart = append(s.Skipped, skipped...), restarts(audited.Snapshot.Objects, results)
	s.Unknown, s.Notices = append(s.Unknown, audited.Snapshot.Unknown...), notices(audited, request)
	s.Unread = audited.Report.Unread
	if planned && request.UndoFile != "" {
		// The run may have failed on this very file.
		if _, fault := guard.ReadUndo(request.UndoFile); fault == nil {
			s.UndoFile = request.UndoFile
		}
	}
	return s, err
}

func notices(audited *audit.Result, request Request) []string {
	var notices []string
	if audited.Engine != nil {
		notices = append(notices, fmt.Sprintf("The cluster seems to be at release %s; if it is not, pass --cluster-version.", audited.Current))
	} else if len(request.IDs) == 0 && len(request.Adopt) == 0 && !audited.HasHistory && len(audited.Snapshot.Helm) == 0 {
		notices = append(notices, "Without Helm's records or --history, vestige cannot tell what a release left behind. Pass --history, or name a finding's ID from vestige audit.")
	}
	for _, id := range request.IDs {
		if !slices.ContainsFunc(audited.Report.Findings, func(f finding.Finding) bool { return f.Key == id }) {
			notices = append(notices, fmt.Sprintf("No finding has the ID %s: it is repaired already, or the audit that showed it was run with other flags.", id))
		}
	}
	return notices
}

func endsBypass(c *guard.Change) bool {
	return c.Action == guard.Remove && c.IsNamespace() && slices.Equal(c.Fields[0].Path, runLevelPath()) &&
		(c.Fields[0].Value == "0" || c.Fields[0].Value == "1")
}

func restarts(objects object.Set, results []guard.Result) []Restart {
	ended := map[string]bool{}
	for _, r := range results {
		if endsBypass(&r.Change) && r.Outcome != guard.LeftAlone {
			ended[r.Name] = true
		}
	}
	list := []Restart{}
	index := map[object.ID]int{}
	for _, id := range objects.OfKind("", "Pod") {
		if !ended[id.Namespace] || !rule.SkippedAdmission(objects[id]) {
			continue
		}
		owner := snapshot.Workload(objects, id)
		if _, known := index[owner]; !known {
			index[owner], list = len(list), append(list, Restart{ID: owner})
		}
		list[index[owner]].Pods = append(list[index[owner]].Pods, id.Name)
	}
	for i := range list {
		r := &list[i]
		if r.Group == "apps" && r.Kind != "ReplicaSet" {
			r.Command = finding.Command("kubectl", "rollout", "restart", strings.ToLower(r.Kind)+"/"+r.Name, "--namespace="+r.Namespace)
		} else if r.Kind != "Pod" {
			r.Command = finding.Command(append([]string{"kubectl", "delete", "pod", "--namespace=" + r.Namespace}, r.Pods...)...)
		}
	}
	return list
}

// Undo reverses the changes in an undo file.
func Undo(ctx context.Context, client *kube.Client, file *guard.UndoFile, dryRun bool) (*Summary, error) {
	results, err := guard.Writer{Client: client}.Undo(ctx, file, dryRun)
	s := newSummary(results, !dryRun)
	s.Undo = true
	return s, err
}

// Resolve reads KIND[.GROUP]/[NAMESPACE/]NAME, with the kind in any form that
// kubectl takes, and checks that the object exists.
func Resolve(ctx context.Context, client *kube.Client, reference, namespace string) (object.ID, error) {
	// "configmap shop/ca" is how messages name an object.
	parts := strings.Split(strings.Replace(reference, " ", "/", 1), "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return object.ID{}, fmt.Errorf("%q names no object; write KIND/NAMESPACE/NAME, or KIND/NAME", reference)
	}
	kinds := client.Named(parts[0])
	switch {
	case len(kinds) == 0:
		return object.ID{}, fmt.Errorf("the cluster has no kind %q", parts[0])
	case len(kinds) > 1:
		return object.ID{}, fmt.Errorf("%q could be %s or %s; write the group too", parts[0], kinds[0], kinds[1])
	case len(parts) == 3:
		namespace = parts[1]
	}
	id := object.ID{Group: kinds[0].Group, Kind: kinds[0].Kind, Name: parts[len(parts)-1]}
	if kinds[0].Namespaced {
		id.Namespace = namespace
		if namespace == "" {
			return id, fmt.Errorf("a %s is in a namespace; write %s/NAMESPACE/%s", id.Kind, parts[0], id.Name)
		}
	}
	o, err := client.Get(ctx, kube.Target{ID: id})
	if err == nil && o == nil {
		err = fmt.Errorf("%s does not exist", id)
	}
	return id, err
}
