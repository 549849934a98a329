package snapshot

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/record"
)

// Options say what to keep beyond what rules read.
type Options struct {
	// Whole names the objects to keep uncut, each with the API version to read it in.
	Whole map[object.ID]string
	// WholeKinds are the custom kinds whose objects all keep their content, in every namespace.
	WholeKinds map[schema.GroupKind]bool
	// Schemas are the API groups whose CRDs are kept uncut.
	Schemas map[string]bool
	// RecordNamespaces are searched for release records too.
	RecordNamespaces []string
	// Namespaces, if any, are the only ones to read. Cluster-scoped objects are read all the same.
	Namespaces []string
	// Release, if set, names the one Helm release whose upgrade the snapshot is for. A live cluster is then read only as far as that needs.
	Release string
	// Revise, if set, is called once with the Helm and Records of those namespaces, and
	// returns the options that count. So the records can say which objects to keep whole.
	Revise func(records *Snapshot) (Options, error)
}

// KeepsWhole reports whether an object is kept uncut.
func (o Options) KeepsWhole(id object.ID) bool {
	_, named := o.Whole[id]
	return named || o.WholeKinds[schema.GroupKind{Group: id.Group, Kind: id.Kind}] || o.keepsSchema(id)
}

func (o Options) keepsSchema(id object.ID) bool {
	_, group, _ := strings.Cut(id.Name, ".")
	return id.IsCRD() && o.Schemas[group]
}

// Builder collects a snapshot. It is safe for concurrent use.
type Builder struct {
	options Options
	// asked holds the namespaces of the first options. Until they are revised, every namespace is kept.
	asked []string

	mu       sync.Mutex
	snapshot *Snapshot
	shared   interner
	helm     map[object.ID]HelmRevision
	records  object.Set
	dropped  map[object.ID]bool
}

// NewBuilder starts an empty snapshot.
func NewBuilder(options Options) *Builder {
	asked := options.Namespaces
	if options.Revise != nil {
		options.Whole, options.Namespaces = nil, nil
	}
	return &Builder{
		options: options, asked: asked, shared: newInterner(),
		helm: map[object.ID]HelmRevision{}, records: object.Set{}, dropped: map[object.ID]bool{},
		snapshot: &Snapshot{
			Objects: object.Set{}, Stripped: true, AppliedAs: map[object.ID]string{}, secrets: digests{maphash.MakeSeed(), map[object.ID]map[string]uint64{}},
			complete: map[scope]bool{}, absent: map[object.ID]bool{}, partial: map[object.ID]bool{}, cut: map[object.ID]bool{},
		},
	}
}

// Revise calls Options.Revise with the records added so far, and goes on with the options that it returns.
// A wanted object that was added already must be added again. Nothing may be added meanwhile.
func (b *Builder) Revise() (Options, error) {
	s, isAsked := b.snapshot, func(namespace string) bool { return len(b.asked) == 0 || slices.Contains(b.asked, namespace) }
	maps.DeleteFunc(b.helm, func(_ object.ID, r HelmRevision) bool { return !isAsked(r.Namespace) && !isAsked(r.Storage) })
	if s.ClusterScoped == nil {
		s.ClusterScoped = clusterScoped(s.Objects)
	}
	// Snapshot reports the records that cannot be read.
	records := slices.DeleteFunc(b.readRecords(func(string, string) {}), func(r *record.Record) bool { return !isAsked(r.Namespace) })
	options, err := b.options.Revise(&Snapshot{Server: s.Server, Helm: slices.Collect(maps.Values(b.helm)), Records: records})
	b.options = options
	for id := range s.Objects {
		if _, wanted := options.Whole[id]; !wanted && !b.inScope(id) {
			delete(s.Objects, id)
			delete(s.partial, id)
			delete(s.cut, id)
			delete(b.records, id)
		} else if (wanted || options.keepsSchema(id)) && !s.Whole(id) {
			s.partial[id] = true
		}
	}
	maps.DeleteFunc(b.dropped, func(id object.ID, _ bool) bool { return !b.inScope(id) })
	maps.DeleteFunc(s.complete, func(at scope, _ bool) bool { return !b.counts(at) })
	return options, err
}

// Add takes an object, which the caller gives up. Of two copies the newer stays.
func (b *Builder) Add(o object.Object) { b.add(o, true) }

// AddMetadata takes an object of which only the metadata was read.
func (b *Builder) AddMetadata(o object.Object) { b.add(o, false) }

func (b *Builder) add(o object.Object, full bool) {
	o = asCoreEvent(o)
	id := o.ID()
	_, wanted := b.options.Whole[id]
	if !wanted && !b.inScope(id) {
		return
	}
	wanted = wanted || b.options.keepsSchema(id) || isOwnRecord(o)
	appliedAs, sums := lastAppliedVersion(o), b.snapshot.secrets.of(o)
	tracked := ownership.Tracked(o)
	hasFields := !tracked && (!full || ownership.HasFields(o))
	revision, isHelm := helmRevision(o)
	if full && (record.Is(o) || record.IsPart(o)) {
		b.addRecord(o)
	}
	if wanted || b.options.KeepsWhole(id) {
		o = o.Redacted()
	} else {
		o = reduce(o)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.snapshot
	s.Stripped = s.Stripped && !tracked
	if isHelm && b.helm[id].Version == "" {
		b.helm[id] = revision
	}
	if o == nil {
		b.dropped[id] = true
		return
	}
	if !tracked && KeepsManagers(o) {
		s.cut[id] = hasFields
	}
	if old := s.Objects[id]; old != nil && !s.partial[id] && !newer(o, old) {
		return
	}
	s.Objects[id] = b.shared.object(o)
	if wanted {
		s.partial[id] = !full
	}
	if appliedAs != "" {
		s.AppliedAs[id] = appliedAs
	}
	if len(sums) > 0 {
		s.secrets.byID[id] = sums
	}
}

func (b *Builder) addRecord(configMap object.Object) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// The object is about to be cut down in place.
	b.records[configMap.ID()] = runtime.DeepCopyJSON(configMap)
}

// readRecords comes last, as a large record lies in several ConfigMaps.
func (b *Builder) readRecords(unread func(what, why string)) (records []*record.Record) {
	all := slices.Collect(maps.Values(b.records))
	for _, configMap := range all {
		if !record.Is(configMap) {
			continue
		}
		r, err := record.Read(configMap, all...)
		if err != nil {
			unread("the history in "+configMap.ID().String(), err.Error())
			continue
		}
		records = append(records, r)
	}
	return records
}

func (b *Builder) inScope(id object.ID) bool {
	namespace := id.Namespace
	if id.IsNamespace() {
		namespace = id.Name
	}
	return len(b.options.Namespaces) == 0 || namespace == "" || slices.Contains(b.options.Namespaces, namespace) || b.options.WholeKinds[schema.GroupKind{Group: id.Group, Kind: id.Kind}]
}

// newer orders copies by resourceVersion, then by how much they hold, so that the order of reading does not matter.
func newer(o, old object.Object) bool {
	a, b := o.Text("metadata", "resourceVersion"), old.Text("metadata", "resourceVersion")
	if a != b {
		return len(a) > len(b) || len(a) == len(b) && a > b
	}
	if object.Equal(o, old) {
		return false
	}
	a, b = finding.Text(o), finding.Text(old)
	return len(a) > len(b) || len(a) == len(b) && a > b
}

// Completed records that every object of a kind in a namespace was added; "" stands for all.
func (b *Builder) Completed(kind schema.GroupKind, namespace string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := (scope{kind, namespace}); b.counts(at) {
		b.snapshot.complete[at] = true
	}
}

// counts reports whether the snapshot keeps what a whole list holds.
func (b *Builder) counts(at scope) bool {
	return b.inScope(object.ID{Namespace: at.namespace}) && (len(b.options.Namespaces) == 0 || at.GroupKind != schema.GroupKind{Kind: "Namespace"})
}

// Absent records that an object was asked for and does not exist.
func (b *Builder) Absent(id object.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.snapshot.absent[id] = true
}

// Settled reports whether an object is known whole, or known not to exist.
func (b *Builder) Settled(id object.ID) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.snapshot.Whole(id) || b.snapshot.Gone(id)
}

// Partial lists the objects that are wanted whole, and of which only the metadata was read.
func (b *Builder) Partial() (ids []object.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, partial := range b.snapshot.partial {
		if partial {
			ids = append(ids, id)
		}
	}
	return ids
}

// MaybeEmpty lists the objects that have no managedFields and, in the metadata that was read, nothing to own.
func (b *Builder) MaybeEmpty() []object.ID {
	b.mu.Lock()
	defer b.mu.Unlock()
	var ids []object.ID
	for id, cut := range b.snapshot.cut {
		// Every Secret has a type.
		if cut && !id.IsSecret() && !ownership.HasFields(b.snapshot.Objects[id]) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, object.ID.Compare)
	return ids
}

// Unread records something that rules need and that could not be read.
func (b *Builder) Unread(what, why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.snapshot.Unread = append(b.snapshot.Unread, finding.Unread{What: what, Why: why})
}

// Unknown records something that could not be read, and that an audit can do without.
func (b *Builder) Unknown(what, why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.snapshot.Unknown = append(b.snapshot.Unknown, finding.Unknown{What: what, Why: why})
}

// Snapshot ends the building.
func (b *Builder) Snapshot() *Snapshot {
	s := b.snapshot
	s.Seen = len(s.Objects) + len(b.dropped)
	s.Helm, s.Records = slices.Collect(maps.Values(b.helm)), b.readRecords(b.Unread)
	return s
}
