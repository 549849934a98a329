package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
)

// Status is a release's record, with what its Lease adds.
type Status struct {
	*record.Record
	// Version is the one last applied, completely or not.
	Version string `json:"version"`
	// Abandoned means that the record says Progressing and no apply holds the Lease.
	Abandoned bool `json:"abandoned,omitempty"`
}

// Failing reports whether the last apply failed or was killed.
func (s Status) Failing() bool { return s.Abandoned || s.Condition(record.Failing).Status == "True" }

// StatusQuery says which releases to show. An empty Name or Namespace means every one.
type StatusQuery struct {
	Name, Namespace string
	// Fallback, if set, gives the namespace to read where not all may be.
	Fallback func() (string, error)
}

// Find reads the releases that the query asks for. It leaves in Namespace the one that it read.
func (q *StatusQuery) Find(ctx context.Context, config *rest.Config) ([]Status, error) {
	statuses, err := readStatuses(ctx, config, q.Namespace, q.Name)
	if apierrors.IsForbidden(err) && q.Namespace == "" && q.Fallback != nil {
		if q.Namespace, err = q.Fallback(); err == nil {
			statuses, err = readStatuses(ctx, config, q.Namespace, q.Name)
		}
	}
	switch {
	case apierrors.IsForbidden(err):
		err = fmt.Errorf("%w; name a namespace that you may read with --namespace", err)
	case err == nil && len(statuses) == 0 && q.Name != "":
		err = fmt.Errorf("found no release %q; 'vestige status' lists them all", q.Name)
	}
	return statuses, err
}

// readStatuses reads the records of one release or, if name is "", of all. An empty namespace means every one.
// If some are damaged, it returns the others with the error.
func readStatuses(ctx context.Context, config *rest.Config, namespace, name string) ([]Status, error) {
	client, err := kube.Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	stored := object.Set{}
	var parts []object.Object
	err = client.ListKind(ctx, kube.Target{ID: record.ID(namespace, name)}, kube.Query{Namespace: namespace, Labels: record.Label}, func(o object.Object) {
		switch {
		case name != "" && name != o.Label(record.Label):
		case record.Is(o):
			stored[o.ID()] = o
		case record.IsPart(o):
			parts = append(parts, o)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("reading release records: %w", err)
	}
	statuses := []Status{}
	var damage []error
	for _, id := range stored.IDs() {
		r, err := record.Read(stored[id], parts...)
		if err != nil {
			damage = append(damage, err)
			continue
		}
		// What a rerun needs, such as others' fields in transit, is not for display.
		for i := range r.Inventory {
			r.Inventory[i].Stamp, r.Inventory[i].Pending = "", nil
			quoteHints(r.Inventory[i])
		}
		progressing := r.Condition(record.Progressing).Status == "True"
		statuses = append(statuses, Status{r, r.Version(), progressing && hasExpired(ctx, client, id)})
	}
	return statuses, errors.Join(damage...)
}

// quoteHints mends the --prune that a record of version 1 may suggest without quotes.
func quoteHints(item record.Item) {
	for i, kept := range item.Kept {
		if reason, bare := strings.CutSuffix(kept.Reason, "--prune "+Reference(item.ID)); bare {
			item.Kept[i].Reason = reason + pruneFlag(item.ID)
		}
	}
}

// hasExpired is false if the Lease cannot be read.
func hasExpired(ctx context.Context, client *kube.Client, id object.ID) bool {
	id.Group, id.Kind = "coordination.k8s.io", "Lease"
	lease, err := client.Get(ctx, kube.Target{ID: id})
	if err != nil {
		return false
	}
	renewed, _ := time.Parse(time.RFC3339, lease.Text("spec", "renewTime"))
	seconds, _ := lease.Get("spec", "leaseDurationSeconds").(int64)
	return lease.Text("spec", "holderIdentity") == "" || time.Since(renewed) > time.Duration(seconds)*time.Second
}
