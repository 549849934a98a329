// Package live reads a snapshot from an API server. It only ever gets and lists.
package live

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// parallelReads hides the network's latency without crowding the server.
const parallelReads = 4

// shownKinds keeps a cluster's many custom kinds from filling the report.
const shownKinds = 8

// maxEmptyChecks bounds the reads spent on sparing a finding of severity info.
const maxEmptyChecks = 500

type reader struct {
	client  *kube.Client
	options snapshot.Options
	builder *snapshot.Builder

	mu sync.Mutex
	// forbidden holds the kinds that no rule names; one line reports them all.
	forbidden []string
	listed    int
	// recordsRead holds the lists of release records that were read ahead of the rest.
	recordsRead map[recordList]bool
}

type recordList struct{ kind, namespace, labels string }

// Read lists every kind that the server offers. What cannot be read is unread if rules need it, and else unknown.
func Read(ctx context.Context, client *kube.Client, options snapshot.Options) (*snapshot.Snapshot, error) {
	r := &reader{client: client, options: options, builder: snapshot.NewBuilder(options)}
	for version, err := range client.Failed {
		note := r.builder.Unknown
		if slices.ContainsFunc(snapshot.Kinds(), func(k snapshot.Kind) bool { return k.Group == version.Group && len(client.Kinds[k.GroupKind]) == 0 }) {
			note = r.builder.Unread
		}
		note("objects of the API "+version.String(), "the API does not answer: "+err.Error())
	}
	r.builder.Describe(describe(ctx, client))
	if options.Revise != nil {
		if err := r.revise(ctx); err != nil {
			return nil, err
		}
	}
	err := r.listAll(ctx, slices.DeleteFunc(slices.Collect(maps.Keys(client.Kinds)), r.isBeside))
	if err == nil {
		err = r.getWanted(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the cluster at %s: %w", client.Host, err)
	}
	if len(r.forbidden) > 0 {
		slices.Sort(r.forbidden)
		kinds := slices.Compact(r.forbidden)
		what := "field managers of %d further kinds"
		if options.Release != "" {
			what = "the effect on %d further kinds"
		}
		r.builder.Unknown(fmt.Sprintf(what, len(kinds)), "listing them is forbidden: "+words.List(kinds, shownKinds))
	}
	s := r.builder.Snapshot()
	if r.listed == 0 && len(s.Objects) == 0 {
		return nil, fmt.Errorf("nothing can be listed in the cluster at %s; 'vestige audit --print-rbac' prints the access that is needed", client.Host)
	}
	s.Live, s.Stripped = true, false
	return s, nil
}

// isBeside reports a kind that one release's upgrade needs no list of.
func (r *reader) isBeside(kind schema.GroupKind) bool {
	_, known := snapshot.KindOf(kind)
	return r.options.Release != "" && !r.options.WholeKinds[kind] && (!known || kind.Kind == "Event" || kind.Kind == object.CRDKind)
}

func describe(ctx context.Context, client *kube.Client) snapshot.Server {
	s := snapshot.Server{Served: map[schema.GroupKind][]string{}, ClusterScoped: map[schema.GroupKind]bool{}, Unanswered: map[string]bool{}}
	// Without it, charts see the default version. A server that does not answer fails the lists too.
	s.KubeVersion, _ = client.Version(ctx)
	for kind, versions := range client.Kinds {
		for _, resource := range versions {
			s.Served[kind], s.ClusterScoped[kind] = append(s.Served[kind], resource.APIVersion()), !resource.Namespaced
		}
	}
	for version := range client.Failed {
		s.Unanswered[version.Group] = true
	}
	return s
}

// revise reads the release records first, so that they can say what else to keep whole.
func (r *reader) revise(ctx context.Context) (err error) {
	r.recordsRead = map[recordList]bool{}
	r.options.Namespaces = slices.Concat(r.options.Namespaces, r.options.RecordNamespaces)
	for _, all := range r.lists([]schema.GroupKind{{Kind: "Secret"}, {Kind: "ConfigMap"}}) {
		kind, _ := snapshot.KindOf(schema.GroupKind{Kind: all.Resource.Kind})
		for _, query := range queries(kind) {
			query.Resource, query.Namespace = all.Resource, all.Namespace
			list := recordList{kind.Kind, query.Namespace, query.Labels}
			if query.Labels == snapshot.HelmSelector && r.options.Release != "" {
				query.Labels += ",name=" + r.options.Release
			}
			// A list that fails is tried again, and reported, with the rest of its kind.
			if query.Labels != "" && r.client.List(ctx, query, r.builder.Add) == nil {
				r.recordsRead[list] = true
			}
		}
	}
	r.options, err = r.builder.Revise()
	return err
}

// ReadKinds lists only those of the kinds that the server offers, in some namespaces or, if none is given, in all.
func ReadKinds(ctx context.Context, client *kube.Client, kinds []schema.GroupKind, namespaces []string) (*snapshot.Snapshot, error) {
	options := snapshot.Options{Namespaces: namespaces}
	r := &reader{client: client, options: options, builder: snapshot.NewBuilder(options)}
	err := r.listAll(ctx, kinds)
	return r.builder.Snapshot(), err
}

func (r *reader) listAll(ctx context.Context, kinds []schema.GroupKind) error {
	return parallel.Each(ctx, parallelReads, r.lists(kinds), r.list)
}

func (r *reader) lists(kinds []schema.GroupKind) (lists []kube.Query) {
	for _, kind := range kinds {
		versions := r.client.Kinds[kind]
		if len(versions) == 0 || !versions[0].Listable || isView(kind) {
			continue
		}
		resource, namespaces := versions[0], r.options.Namespaces
		if len(namespaces) == 0 || r.options.WholeKinds[kind] || !resource.Namespaced && kind != (schema.GroupKind{Kind: "Namespace"}) {
			namespaces = []string{""}
		}
		for _, namespace := range namespaces {
			lists = append(lists, kube.Query{Resource: resource, Namespace: namespace})
		}
	}
	return lists
}

// isView reports whether a kind only shows other objects, measurements or credentials.
func isView(kind schema.GroupKind) bool {
	switch kind.Group {
	case "events.k8s.io", "metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io",
		"project.openshift.io", "oauth.openshift.io", "packages.operators.coreos.com":
		return true
	case "authorization.openshift.io":
		return kind.Kind != "RoleBindingRestriction"
	case "image.openshift.io":
		return kind.Kind != "ImageStream"
	}
	return kind.Kind == "ComponentStatus" || kind.Kind == "AppliedClusterResourceQuota" || object.CurrentGroup(kind.Group, kind.Kind) != kind.Group
}

func (r *reader) list(ctx context.Context, all kube.Query) error {
	resource, namespace := all.Resource, all.Namespace
	kind := schema.GroupKind{Group: resource.Group, Kind: resource.Kind}
	if !resource.Namespaced && namespace != "" {
		// Access to one namespace allows a get of it, and no list.
		return r.get(ctx, kube.Target{ID: object.NamespaceID(namespace)})
	}
	known, _ := snapshot.KindOf(kind)
	known.MetadataOnly = known.MetadataOnly && !r.options.WholeKinds[kind]
	for _, query := range queries(known) {
		if r.recordsRead[recordList{kind.Kind, namespace, query.Labels}] {
			continue
		}
		query.Resource, query.Namespace = resource, namespace
		add := r.builder.Add
		if query.MetadataOnly {
			add = r.builder.AddMetadata
		}
		if err := r.client.List(ctx, query, r.inWantedVersion(add)); err != nil {
			return r.listFailed(ctx, query, known, err)
		}
	}
	r.builder.Completed(kind, namespace)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listed++
	return nil
}

// inWantedVersion leaves for getWanted an object that is wanted in another API version.
func (r *reader) inWantedVersion(add func(object.Object)) func(object.Object) {
	return func(o object.Object) {
		if version := r.options.Whole[o.ID()]; version != "" && version != o.APIVersion() {
			r.builder.AddMetadata(o)
		} else {
			add(o)
		}
	}
}

func queries(kind snapshot.Kind) []kube.Query {
	// Helm's records and CRDs run to a megabyte each.
	const smallPage = 25
	helmRecords := kube.Query{Labels: snapshot.HelmSelector, PageSize: smallPage}
	switch id := (object.ID{Group: kind.Group, Kind: kind.Kind}); {
	case id.Is("", "Event"):
		return []kube.Query{{Fields: "reason=" + snapshot.FailedCreate}, {Fields: "reason=" + snapshot.RangesCreated}}
	case id.IsSecret():
		return []kube.Query{{MetadataOnly: true}, helmRecords}
	case id.Is("", "ConfigMap"):
		return []kube.Query{{MetadataOnly: true}, helmRecords, {Labels: record.Label, PageSize: smallPage}}
	case id.IsCRD():
		return []kube.Query{{PageSize: smallPage}}
	}
	return []kube.Query{{MetadataOnly: kind.MetadataOnly}}
}

func (r *reader) listFailed(ctx context.Context, query kube.Query, kind snapshot.Kind, err error) error {
	what := query.Resource.String()
	if query.Namespace != "" {
		what += " in " + query.Namespace
	}
	if r.options.WholeKinds[kind.GroupKind] {
		return r.unreadable(ctx, "whether "+what+" fit their new CRD", r.options.Release != "" || !apierrors.IsForbidden(err), err)
	}
	// Whoever may upgrade a release need not be allowed to see beyond its namespace, or who has which rights.
	optional := r.options.Release != "" && (!query.Resource.Namespaced || kind.Group == "rbac.authorization.k8s.io")
	if kind.Resource != "" && !optional || !apierrors.IsForbidden(err) {
		return r.unreadable(ctx, what, needed(kind, err), err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forbidden = append(r.forbidden, query.Resource.String())
	return nil
}

// needed reports whether a failure to read a kind leaves an audit incomplete. Access to Secrets may be withheld, but a read that is allowed must work.
func needed(kind snapshot.Kind, err error) bool {
	return kind.Required() || kind.Resource != "" && !apierrors.IsForbidden(err)
}

// unreadable records the server's answer. No answer at all ends the run.
func (r *reader) unreadable(ctx context.Context, what string, needed bool, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case apierrors.IsUnauthorized(err), utilnet.IsConnectionRefused(err):
		return err
	case !needed:
		r.builder.Unknown(what, err.Error())
	case apierrors.IsForbidden(err):
		r.builder.Unread(what, "access is forbidden; 'vestige audit --print-rbac' prints the role that is needed")
	default:
		r.builder.Unread(what, err.Error())
	}
	return nil
}

// getWanted reads the objects that are wanted whole and that the lists did not
// settle, and those that may lack managedFields only because they are empty.
func (r *reader) getWanted(ctx context.Context) error {
	var targets []kube.Target
	maybeEmpty := r.builder.MaybeEmpty()
	for _, id := range maybeEmpty[:min(len(maybeEmpty), maxEmptyChecks)] {
		if _, wanted := r.options.Whole[id]; !wanted {
			targets = append(targets, kube.Target{ID: id})
		}
	}
	for _, id := range r.builder.Partial() {
		if _, wanted := r.options.Whole[id]; !wanted {
			targets = append(targets, kube.Target{ID: id})
		}
	}
	for id, version := range r.options.Whole {
		if !r.builder.Settled(id) {
			targets = append(targets, kube.Target{ID: id, APIVersion: version})
		}
	}
	targets = append(targets, r.unlistedCRDs()...)
	// One by one: a list would bring every Secret and ConfigMap whole, and one refusal would spoil it.
	return parallel.Each(ctx, parallelReads, targets, r.get)
}

// unlistedCRDs names the definitions of the wanted objects, where the CRDs were not listed.
func (r *reader) unlistedCRDs() (targets []kube.Target) {
	for id := range r.options.Whole {
		versions := r.client.Kinds[schema.GroupKind{Group: id.Group, Kind: id.Kind}]
		if r.options.Release == "" || !r.options.Schemas[id.Group] || len(versions) == 0 {
			continue
		}
		if crd := (kube.Target{ID: object.ID{Group: object.CRDGroup, Kind: object.CRDKind, Name: versions[0].String()}}); !slices.Contains(targets, crd) {
			targets = append(targets, crd)
		}
	}
	return targets
}

func (r *reader) get(ctx context.Context, target kube.Target) error {
	switch o, err := r.client.Get(ctx, target); {
	case err != nil:
		kind, _ := snapshot.KindOf(schema.GroupKind{Group: target.Group, Kind: target.Kind})
		_, wanted := r.options.Whole[target.ID]
		// Any other object is read only to see whether it is empty.
		isNeeded := (wanted || target.IsNamespace()) && needed(kind, err)
		if r.options.Release != "" {
			isNeeded = wanted
		}
		return r.unreadable(ctx, target.String(), isNeeded, err)
	case o == nil:
		r.builder.Absent(target.ID)
	default:
		r.builder.Add(o)
	}
	return nil
}
