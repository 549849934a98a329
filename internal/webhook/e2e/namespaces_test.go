package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
	"github.com/vestige-k8s/vestige/internal/webhook/namespaces"
)

const (
	keyUIDs   = uidrange.UIDRangeAnnotation
	keyGroups = uidrange.SupplementalGroupsAnnotation
	keyLabel  = uidrange.MCSAnnotation
)

func (c *caller) createNamespace(ctx context.Context, ns *corev1.Namespace, dryRun ...string) (*corev1.Namespace, error) {
	return c.CoreV1().Namespaces().Create(ctx, ns, metav1.CreateOptions{DryRun: dryRun})
}

func (c *caller) mustCreateNamespace(t testing.TB, ns *corev1.Namespace) *corev1.Namespace {
	t.Helper()
	created, err := c.createNamespace(t.Context(), ns)
	check(t, err)
	return created
}

func preset(block string) *corev1.Namespace {
	return namespace(unique("preset"), map[string]string{keyUIDs: block})
}

// writers are the three ways to change a namespace's metadata.
func (c *caller) writers(ctx context.Context) map[string]func(*corev1.Namespace) (*corev1.Namespace, error) {
	api, options := c.CoreV1().Namespaces(), metav1.UpdateOptions{}
	return map[string]func(*corev1.Namespace) (*corev1.Namespace, error){
		"update":   func(ns *corev1.Namespace) (*corev1.Namespace, error) { return api.Update(ctx, ns, options) },
		"status":   func(ns *corev1.Namespace) (*corev1.Namespace, error) { return api.UpdateStatus(ctx, ns, options) },
		"finalize": func(ns *corev1.Namespace) (*corev1.Namespace, error) { return api.Finalize(ctx, ns, options) },
	}
}

func checkNamespaces(t *testing.T, c *cluster, older string) {
	ctx := t.Context()

	t.Run("older ones are backfilled, the exempt too", func(t *testing.T) {
		for _, name := range []string{older, "default", "kube-system", names.Namespace} {
			eventually(t, func() error { _, err := rangeOf(c.namespace(t, name)); return err })
		}
	})

	t.Run("one with a generated name gets a range, and cannot pose as exempt", func(t *testing.T) {
		ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "generated-"}}
		mustRange(t, c.mustCreateNamespace(t, ns))
		ns.Labels = map[string]string{corev1.LabelMetadataName: "kube-system"}
		if created, err := c.createNamespace(ctx, ns); err == nil {
			mustRange(t, created)
		} else {
			wantError(t, err, "lacks its openshift.io/sa.scc annotations")
		}
	})

	t.Run("creating one again fails as usual and leaves its range", func(t *testing.T) {
		first := c.mustCreateNamespace(t, namespace(unique("twice"), nil))
		for _, annotations := range []map[string]string{nil, first.Annotations} {
			if _, err := c.createNamespace(ctx, namespace(first.Name, annotations)); !apierrors.IsAlreadyExists(err) {
				t.Errorf("with annotations %v: %v", annotations, err)
			}
		}
		if now := c.namespace(t, first.Name).Annotations; !maps.Equal(now, first.Annotations) {
			t.Errorf("the annotations changed from %v to %v", first.Annotations, now)
		}
	})

	t.Run("a preset range is honoured and completed", func(t *testing.T) {
		inside := c.mustCreateNamespace(t, preset("1000570000/10000"))
		if want := map[string]string{keyUIDs: "1000570000/10000", keyGroups: "1000570000/10000", keyLabel: "s0:c24,c9"}; !maps.Equal(inside.Annotations, want) {
			t.Errorf("got %v, want %v", inside.Annotations, want)
		}
		outside := c.mustCreateNamespace(t, preset("5000-5999"))
		if got := mustRange(t, outside); got.String() != "5000/1000" {
			t.Errorf("got the range %s", got)
		}
		for _, block := range []string{"1000570000/10000", "1000579999/2", "5999/1", "1/2000000000"} {
			for _, dry := range [][]string{nil, dryRun} {
				_, err := c.createNamespace(ctx, preset(block), dry...)
				wantError(t, err, "overlaps")
			}
		}
		c.deleteNamespace(t, inside.Name)
		eventually(t, func() error {
			_, err := c.createNamespace(ctx, namespace(unique("restored"), inside.Annotations))
			return err
		})
		c.deleteNamespace(t, outside.Name)
	})

	t.Run("a malformed preset is refused", func(t *testing.T) {
		for _, annotations := range []map[string]string{{keyUIDs: ""}, {keyUIDs: "1000/1O"}, {keyGroups: "7,8"}, {keyLabel: "c1,c0"}} {
			_, err := c.createNamespace(ctx, namespace("malformed", annotations))
			wantError(t, err, "is malformed")
		}
	})

	t.Run("the right to create one does not give root or a bypass", func(t *testing.T) {
		user := unique("creator")
		c.allow(t, coreRule("namespaces", "create"), rbacv1.Subject{Kind: rbacv1.UserKind, Name: user})
		creator := c.as(t, user)
		eventually(t, func() error { _, err := creator.createNamespace(ctx, preset("1900000000/10000")); return err })

		labelled := namespace("labelled", nil)
		labelled.Labels = map[string]string{runlevel.Label: "0"}
		for ns, verb := range map[*corev1.Namespace]string{
			preset("0/1"): names.VerbSetUIDRange,
			namespace("neighbour", map[string]string{keyLabel: "s0:c1,c0"}): names.VerbSetUIDRange,
			labelled:                          names.VerbSetRunLevel,
			namespace("openshift-infra", nil): names.VerbSetRunLevel,
		} {
			_, err := creator.createNamespace(ctx, ns)
			wantError(t, err, verb)
		}
	})

	owner := c.tenant(t, nil)
	for how, write := range owner.writers(ctx) {
		t.Run("its admin cannot touch its range or run level by "+how, func(t *testing.T) {
			edit := func(change func(*corev1.Namespace)) (*corev1.Namespace, error) {
				ns := c.namespace(t, owner.Name)
				change(ns)
				return write(ns)
			}
			for key, value := range map[string]string{keyUIDs: "0/10", keyGroups: "0/10", keyLabel: "s0"} {
				_, err := edit(func(ns *corev1.Namespace) {
					ns.Annotations[key], ns.Annotations[namespaces.ReassignAnnotation] = value, "yes"
				})
				wantError(t, err, names.VerbSetUIDRange)
			}
			for _, level := range []string{"0", "1"} {
				_, err := edit(func(ns *corev1.Namespace) { ns.Labels[runlevel.Label] = level })
				wantError(t, err, names.VerbSetRunLevel)
			}
			ns, err := edit(func(ns *corev1.Namespace) { ns.Annotations, ns.Labels[runlevel.Label] = nil, "" })
			check(t, err)
			if !maps.Equal(ns.Annotations, owner.Annotations) {
				t.Errorf("the annotations became %v", ns.Annotations)
			}
		})
	}

	patch := func(by *caller, name, metadata string) error {
		_, err := by.CoreV1().Namespaces().Patch(ctx, name, types.MergePatchType, []byte(`{"metadata": `+metadata+`}`), metav1.PatchOptions{})
		return err
	}

	t.Run("the verb lets a user set the run level, with a warning", func(t *testing.T) {
		trusted := c.tenant(t, nil)
		c.allow(t, coreRule("namespaces", names.VerbSetRunLevel), rbacv1.Subject{Kind: rbacv1.UserKind, Name: trusted.user})
		eventually(t, func() error {
			return patch(trusted.caller, trusted.Name, `{"labels": {"openshift.io/run-level": "1"}}`)
		})
		wantText(t, trusted.warned(), "SCC admission is off")
	})

	t.Run("an administrator changes a range only on purpose", func(t *testing.T) {
		ns := c.mustCreateNamespace(t, namespace(unique("moved"), nil))
		move := func(block, reason string) error {
			return patch(c.caller, ns.Name, fmt.Sprintf(`{"annotations": {%q: %s, %q: %q}}`, keyUIDs, block, namespaces.ReassignAnnotation, reason))
		}
		wantError(t, move(`"1800000000/10000"`, ""), "cannot be changed")
		wantError(t, move(`"`+owner.Annotations[keyUIDs]+`"`, "first"), "overlaps")
		check(t, move(`"1800000000/10000"`, "first"))
		wantError(t, move(`"1800010000/10000"`, "first"), "cannot be changed")
		check(t, move("null", "second"))
		eventually(t, func() error {
			block, err := rangeOf(c.namespace(t, ns.Name))
			if err == nil && block.Start == 1800000000 {
				err = errors.New("the range is unchanged")
			}
			return err
		})
	})
}
