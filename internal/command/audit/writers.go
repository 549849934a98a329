package audit

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
)

// attribute fills in who wrote a finding's field, and returns that in words; "" if nothing tells.
func (a *auditor) attribute(f *finding.Finding) string {
	o := a.snapshot.Objects[f.ID]
	if len(f.Path) == 0 || o == nil {
		return ""
	}
	f.WrittenBy = ownership.Writers(o, f.Path)
	var sentences []string
	if len(f.WrittenBy) > 0 && f.WrittenBy[0].Manager == ownership.BeforeFirstApply {
		sentences = append(sentences, "It is older than the object's managedFields.")
	}
	value, _ := o.At(f.Path)
	switch applied, listed := ownership.LastApplied(o).At(f.Path); {
	case !listed || value == nil:
	case object.Equal(applied, value):
		sentences = append(sentences, "The last-applied annotation holds it, so kubectl apply or oc apply wrote it, and will again unless that manifest changes.")
		if len(f.WrittenBy) == 0 {
			f.WrittenBy = []finding.Writer{{Manager: ownership.ClientSideApply, Operation: ownership.Update}}
		}
	case f.Path.HasPrefix("metadata"):
		sentences = append(sentences, fmt.Sprintf("kubectl apply or oc apply last set it to %s, and it was changed since.", finding.Text(applied)))
	}
	return strings.Join(sentences, " ")
}
