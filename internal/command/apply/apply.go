// Package apply installs or upgrades a release on a real cluster so that it ends
// where a fresh install would. Prepare reads the cluster and makes a plan with
// server dry runs; Run carries the plan out, and may be killed at any point.
package apply

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/command/apply/lease"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
	"github.com/vestige-k8s/vestige/internal/source/payload"
)

// DefaultName is the name of a release that was given none.
const DefaultName = "default"

// maxNameLength is Helm's limit, and keeps the field manager's name within the server's.
const maxNameLength = 53

// UIDRanges says whether workloads wait for their namespace's UID range.
type UIDRanges string

// The choices. Auto waits if the namespaces show that something allocates ranges.
const (
	RangesAuto UIDRanges = "auto"
	RangesWait UIDRanges = "wait"
	RangesSkip UIDRanges = "skip"
)

// Options say what to apply a release as, and what apply may do.
type Options struct {
	// Name and Namespace identify the release. Namespace holds its record, and the objects that name none.
	Name, Namespace string
	// History holds the releases that other tools may have applied before.
	History []*history.Release
	// HistoryName is the name that a chart in History was rendered for.
	HistoryName string
	// Cluster selects among the manifests.
	Cluster payload.Options

	// Recreate allows deleting and creating an object for an immutable change.
	Recreate bool
	// Prune names the objects that may be deleted, or lose list items, without proof. An empty group matches any.
	Prune []object.ID
	// UndoFile is where to save what is removed; "" is a new file in the user's state folder.
	UndoFile string
	// AllowIncomplete lets fields be removed although a file of the source is unread. Objects still are not.
	AllowIncomplete bool
	// Force allows a hop that the release does not declare, and pods that cannot start.
	Force bool
	// ImageUsers maps an image to its USER, for the check that pods can start.
	ImageUsers map[string]string

	// NoWait turns off every gate but that of CRDs.
	NoWait    bool
	UIDRanges UIDRanges
	// Timeout limits Run; 0 is no limit.
	Timeout time.Duration
	// LeaseDuration is 0 for lease.DefaultDuration.
	LeaseDuration time.Duration
}

// Runner plans and runs one apply of one release.
type Runner struct {
	// Plan is what Run will do and, afterwards, what it did.
	Plan *Plan

	options Options
	cluster *kube.Cluster
	manager string
	model   apiserver.Server
	target  *preparedRelease
	past    []*preparedRelease

	record *record.Record
	// stored is the record's ConfigMap as Prepare read it; nil if there was none.
	stored    object.Object
	inventory map[object.ID]record.Item
	// live holds the objects as Prepare read them.
	live     object.Set
	steps    map[object.ID]*Step
	operator versionOperator
	evidence evidence
	// risks are the objections that Force overrode.
	risks []string
}

// Prepare plans the apply. It writes nothing. A plan with blockers is no error.
func Prepare(ctx context.Context, config *rest.Config, release *history.Release, options Options) (*Runner, error) {
	name := cmp.Or(options.Name, DefaultName)
	if len(validation.IsDNS1123Label(name)) > 0 || len(name) > maxNameLength {
		return nil, fmt.Errorf("--release-name %q must be at most %d lower-case letters, digits and inner hyphens", name, maxNameLength)
	}
	if faults := validation.IsDNS1123Label(options.Namespace); len(faults) > 0 {
		return nil, fmt.Errorf("namespace %q: %s", options.Namespace, strings.Join(faults, "; "))
	}
	if release.Format != history.Plain && release.Format != history.Payload {
		return nil, fmt.Errorf("%s is a %s, and apply takes a directory, kustomization or release payload; render it to a directory first", release.Origin, release.Format)
	}
	options.LeaseDuration = cmp.Or(options.LeaseDuration, lease.DefaultDuration)
	client, err := kube.Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	r := &Runner{
		options: options, cluster: kube.NewCluster(client), manager: removal.Manager(options.Namespace, name), steps: map[object.ID]*Step{},
		Plan: &Plan{SchemaVersion: 1, Release: name, Namespace: options.Namespace, To: release.Name, Steps: []*Step{}, Blockers: []Blocker{}},
	}
	if err := r.readRecord(ctx); err != nil {
		return nil, err
	}
	if err := r.readReleases(ctx, release); err != nil {
		return nil, err
	}
	for _, phase := range []func(context.Context) error{r.readEvidence, r.readLive, r.readOperator, r.planSteps, r.preflight, r.checkUnread, r.checkInventory} {
		if err := phase(ctx); err != nil {
			return nil, err
		}
	}
	return r, nil
}
