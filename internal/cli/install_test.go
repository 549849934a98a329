package cli

import (
	"strings"
	"testing"
)

func TestTheManifestsToDeleteHoldNoCRD(t *testing.T) {
	s := newScratch(t)
	const crd = "kind: CustomResourceDefinition"
	s.expect("install", 0, crd)
	if strings.Contains(s.expect("install --no-crds", 0, "kind: Deployment"), crd) {
		t.Error("deleting them would delete the user's own SCCs")
	}
}
