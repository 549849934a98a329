// Package admit says whether OpenShift will admit and start the workloads in some
// manifests, why not, and what would make it do so.
package admit

import (
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Options describe the cluster that the manifests are meant for.
type Options struct {
	// Cluster's ImageUsers may name an image in any of its spellings.
	Cluster podsecurity.Options
	// Namespace is for objects that name none.
	Namespace string
	// Charts, if set, rendered the documents, and gets values suggested in place of edits.
	Charts *Charts
	// InspectImage, if set, looks up the USER of an image on which a verdict may depend.
	InspectImage func(ctx context.Context, image string) (user string, err error)
}

// Run judges every workload among the documents. The Namespaces, service accounts,
// SCCs and RBAC among them make up the cluster.
func Run(ctx context.Context, docs []manifest.Doc, options Options) (*Report, error) {
	cluster := options.Cluster
	cluster.Warnings, cluster.Decoder = true, &object.Decoder{}
	if cluster.Born > cluster.Release.OrDefault() {
		return nil, fmt.Errorf("a cluster that runs %s cannot have been born in %s; set --openshift to %[2]s or later", cluster.Release, cluster.Born)
	}
	in, err := read(docs, options.Namespace, cluster.Decoder)
	if err != nil {
		return nil, err
	}
	cluster.SCC.AllowPartial = cluster.NoDefaults && in.hasOnlyCustomSCCs()
	cluster.ImageUsers = in.matchImages(cluster.ImageUsers)

	if options.InspectImage != nil {
		if err := in.inspectImages(ctx, cluster, options.InspectImage); err != nil {
			return nil, err
		}
	}
	in.noteSettings(newTrialCluster(in.cluster, cluster))

	report := &Report{SchemaVersion: SchemaVersion, OpenShift: cluster.Release.String(), Results: []Result{}}
	if cluster.Born != 0 {
		report.BornIn = cluster.Born.String()
	}
	clusters := newTrialClusters(in.cluster, cluster)
	for _, s := range in.subjects {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		result, err := in.judge(clusters.of(s.template.Owner.Namespace), s)
		if err != nil {
			return nil, err
		}
		report.Results = append(report.Results, result)
	}
	if options.Charts != nil {
		options.Cluster = cluster
		if err := suggestValues(ctx, docs, in, options, report.Results); err != nil {
			return nil, err
		}
	}
	report.Notices, report.Unread = in.notices, in.unread
	return report, nil
}

func (in *input) judge(w *trialCluster, s subject) (Result, error) {
	verdict, err := w.evaluator.EvaluateTemplate(s.template)
	if err != nil {
		return Result{}, err
	}
	result, err := describe(s, &verdict)
	if err != nil {
		return Result{}, err
	}
	result.Choice, result.Suggestion = w.evaluator.Choice(&verdict), suggest(w, in, s, &verdict)
	return result, nil
}

// hasOnlyCustomSCCs tells SCCs that are tried on their own from a cluster that lacks some standard ones.
func (in *input) hasOnlyCustomSCCs() bool {
	var names []string
	for id := range in.cluster {
		if podsecurity.IsSCC(id) {
			names = append(names, id.Name)
		}
	}
	return len(names) > 0 && !slices.ContainsFunc(names, scc.IsDefault)
}

func (in *input) noteSettings(w *trialCluster) {
	if len(in.subjects) == 0 {
		in.notef("nothing in the input holds a pod template")
	}
	if w.options.Release > ocp.Newest {
		in.notef("OpenShift %s is judged as %s, the newest release whose admission is known", w.options.Release, ocp.Newest)
	}
	if w.options.SCC.AllowPartial {
		in.notef("the SCCs are judged on their own; a real cluster admits no pod while its standard SCCs are missing")
	}
	for _, name := range w.options.OnlySCCs {
		if w.evaluator.SCCs().Get(name) == nil {
			in.notef("--can-use names %q, and there is no such SCC", name)
		}
	}
}
