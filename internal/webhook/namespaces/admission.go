package namespaces

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook/allocator"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// ReassignAnnotation must be given a new value in the update that changes a well-formed range, so
// that not even an administrator's tools change one by accident.
const ReassignAnnotation = names.Domain + "/reassign"

// Authorizer decides the verbs that guard namespaces.
type Authorizer interface {
	CanChangeNamespace(ctx context.Context, user authenticationv1.UserInfo, verb, name string) (bool, error)
}

// Admission is the pair of webhooks on namespaces and their status and finalize subresources.
type Admission struct {
	Allocator  *allocator.Allocator
	Authorizer Authorizer
}

// change is a request to write a namespace.
type change struct {
	user   authenticationv1.UserInfo
	dryRun bool
	create bool
	// old is empty on a create.
	ns, old metav1.ObjectMeta
}

func decode(req admission.Request) (*change, error) {
	ns, err := review.Decode[metav1.PartialObjectMetadata](req.Object)
	if err != nil {
		return nil, err
	}
	c := &change{user: req.UserInfo, dryRun: review.DryRun(req), create: req.Operation == admissionv1.Create, ns: ns.ObjectMeta}
	if !c.create {
		old, err := review.Decode[metav1.PartialObjectMetadata](req.OldObject)
		if err != nil {
			return nil, err
		}
		c.old = old.ObjectMeta
	}
	return c, nil
}

func (c *change) reassigns() bool {
	value := c.ns.Annotations[ReassignAnnotation]
	return value != "" && value != c.old.Annotations[ReassignAnnotation]
}

// restored returns the annotations with those that the update would drop, as `kubectl replace` does.
func (c *change) restored() map[string]string {
	all := map[string]string{}
	for _, key := range rangeKeys() {
		if value, ok := c.old.Annotations[key]; ok && !c.reassigns() {
			all[key] = value
		}
	}
	maps.Copy(all, c.ns.Annotations)
	return all
}

// Mutate gives a new namespace the annotations that it lacks, and keeps an update from dropping them.
func (a *Admission) Mutate(ctx context.Context, req admission.Request) admission.Response {
	c, err := decode(req)
	if err != nil {
		return review.Fail(err)
	}
	annotations := c.restored()
	if c.create {
		if annotations, err = a.allocate(ctx, c); err != nil {
			return review.Fail(err)
		}
	}
	resp := review.Allow()
	resp.Patches = review.PatchAnnotations(c.ns.Annotations, annotations)
	if !c.create && len(resp.Patches) > 0 {
		review.Warn(&resp, "the openshift.io/sa.scc annotations of namespace %q are not to be removed", c.ns.Name)
	}
	return resp
}

func (a *Admission) allocate(ctx context.Context, c *change) (map[string]string, error) {
	if err := checkSyntax(c.ns.Annotations, rangeKeys()); err != nil {
		return nil, err
	}
	// A real create is claimed in Validate. A dry run is checked here, where a preset range can
	// still be told from one of ours, which is not reserved and may soon be someone else's.
	if c.dryRun {
		if err := a.claim(ctx, c); err != nil {
			return nil, err
		}
	}
	return completed(ctx, a.Allocator, &c.ns, c.dryRun)
}

// Validate judges the namespace as it will be stored, after every mutating webhook.
func (a *Admission) Validate(ctx context.Context, req admission.Request) admission.Response {
	c, err := decode(req)
	if err != nil {
		return review.Fail(err)
	}
	resp := review.Allow()
	if cause := c.newBypass(); cause != "" {
		if err := a.require(ctx, c, names.VerbSetRunLevel, cause+" switches SCC admission off"); err != nil {
			return review.Fail(err)
		}
		review.Warn(&resp, "SCC admission is off in namespace %q because of %s: its pods are not checked and get no UID", c.ns.Name, cause)
		review.Audit(&resp, "bypass-set", cause)
	}
	if c.create {
		err = a.checkNewRange(ctx, c)
	} else {
		err = a.checkChangedRange(ctx, c)
	}
	if err != nil {
		return review.Fail(err)
	}
	return resp
}

// newBypass returns what in the request switches SCC admission off, if anything does.
func (c *change) newBypass() string {
	level := c.ns.Labels[runlevel.Label]
	switch {
	case runlevel.ByLabel(c.ns.Labels) && level != c.old.Labels[runlevel.Label]:
		return "the label " + runlevel.Label + "=" + level
	case c.create && runlevel.ByName(c.ns.Name) && c.ns.Name != metav1.NamespaceDefault:
		// Every cluster has "default", so creating it is left to fail as a duplicate.
		return "the name " + c.ns.Name
	}
	return ""
}

func (a *Admission) checkNewRange(ctx context.Context, c *change) error {
	if err := checkSyntax(c.ns.Annotations, rangeKeys()); err != nil {
		return err
	}
	// Otherwise whoever may create a namespace could give it UID 0, or a neighbour's label.
	if !isStandard(a.Allocator.Layout(), c.ns.Annotations) {
		what := fmt.Sprintf("the preset openshift.io/sa.scc annotations are not those of one block of the pool %s", a.Allocator.Layout().Pool)
		if err := a.require(ctx, c, names.VerbSetUIDRange, what); err != nil {
			return err
		}
	}
	switch {
	case c.dryRun:
		return nil
	case !isComplete(c.ns.Annotations):
		return review.Forbidden("namespace %q lacks its openshift.io/sa.scc annotations: "+
			"vestige's mutating webhook was skipped, or a later one removed them", c.ns.Name)
	}
	return a.claim(ctx, c)
}

func (a *Admission) checkChangedRange(ctx context.Context, c *change) error {
	before, after := c.old.Annotations, c.ns.Annotations
	if c.dryRun {
		after = c.restored() // in warn mode, Mutate's patch was not applied
	}
	changed := slices.DeleteFunc(rangeKeys(), func(key string) bool {
		return before[key] == after[key] && has(before, key) == has(after, key)
	})
	if len(changed) == 0 {
		return nil
	}
	if err := a.require(ctx, c, names.VerbSetUIDRange, "the update changes "+strings.Join(changed, ", ")); err != nil {
		return err
	}
	for _, key := range changed {
		if malformed(key, before[key]) == nil && !c.reassigns() {
			return review.Forbidden("annotation %s cannot be changed from %q, as pods and volumes may depend on it; "+
				"to do so anyway, give the annotation %s a new value in the same update", key, before[key], ReassignAnnotation)
		}
	}
	if err := checkSyntax(after, changed); err != nil || !slices.Contains(changed, keyUIDs) {
		return err
	}
	return a.claim(ctx, c)
}

// claim reserves the namespace's range, if it has one.
func (a *Admission) claim(ctx context.Context, c *change) error {
	if !has(c.ns.Annotations, keyUIDs) {
		return nil
	}
	block, err := uidrange.ParseBlock(c.ns.Annotations[keyUIDs])
	if err != nil {
		return err
	}
	return verdict(a.Allocator.Claim(ctx, c.ns.Name, c.ns.UID, block, c.dryRun))
}

func (a *Admission) require(ctx context.Context, c *change, verb, because string) error {
	allowed, err := a.Authorizer.CanChangeNamespace(ctx, c.user, verb, c.ns.Name)
	if err != nil || allowed {
		return err
	}
	return review.Forbidden("%s; that needs the verb %q on namespaces from a ClusterRoleBinding, which user %q lacks",
		because, verb, c.user.Username)
}
