package helm

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// readsCRDs reports whether what is in crds/ reaches the cluster with this command.
func (a Applier) readsCRDs(verb applier.Verb) bool {
	return verb == applier.Install && !a.skipCRDs || a.crdsFirst && verb == applier.Upgrade
}

// installCRDs creates what is in crds/. Client-side, Helm skips a CRD that exists; a user who applies them first replaces it.
func (p *pass) installCRDs() (err error) {
	for _, m := range p.crds {
		switch o := m.Object; {
		case err != nil || !p.readsCRDs(p.Verb):
		case p.live != nil && p.crdsFirst:
			err = p.send(apiserver.Request{Verb: apiserver.Update, APIVersion: o.APIVersion(), Body: o, Manifest: o})
		case p.live == nil || p.Record.ServerSide:
			err = p.create(o)
		}
	}
	return err
}

const applyCRDsFirst = "Have users apply crds/ before each upgrade, or apply it from a pre-upgrade hook. If they do so already, pass --crds applied-first."

func explainCRDFolder(c applier.Case, m history.Manifest) applier.Explanation {
	why := "Helm creates what is in crds/ at install, and never changes it afterwards."
	if c.Finding.Type == finding.MissingObject {
		why = "Helm reads crds/ only at install, so an upgrade does not create what is there."
	}
	e := applier.Explained(why, applyCRDsFirst)
	// An old schema goes on serving what it served. A missing API breaks whoever calls it.
	e.ByDesign = c.Finding.IsCRD() && c.Finding.Type != finding.MissingObject && (!c.Finding.Path.HasPrefix("spec", "versions") || !lacksVersion(c.Upgraded, c.Fresh))
	// Kubectl cannot read a file inside a packaged subchart.
	if !strings.Contains(m.File, ".tgz/") {
		e.Fix.Command = finding.Command("kubectl", "apply", "--server-side", "--force-conflicts", "--filename="+m.File)
	}
	return e
}

// lacksVersion reports whether the fresh CRD serves a version that the upgraded one does not.
func lacksVersion(upgraded, fresh object.Object) bool {
	return slices.ContainsFunc(fresh.Items("spec", "versions"), func(wanted object.Object) bool {
		return wanted["served"] == true && !slices.ContainsFunc(upgraded.Items("spec", "versions"), func(kept object.Object) bool {
			return kept["served"] == true && kept.Text("name") == wanted.Text("name")
		})
	})
}

// hitByOldCRD reports whether a custom resource's field differs because the cluster keeps the crds/ of its birth.
func (a Applier) hitByOldCRD(c applier.Case, manifest object.Object) bool {
	if a.crdsFirst || c.BirthCRD == nil {
		return false
	}
	fieldSchema := func(crd object.Object) any {
		_, at := schema.VersionSchema(crd, manifest.GVK().Version)
		for _, segment := range c.Finding.Path {
			next := at.Child("properties", segment)
			if object.IsItem(segment) {
				next = at.Child("items")
			}
			if !crd.Has(next) {
				// Below here the schema keeps or prunes all alike.
				preserves, _ := crd.At(at.Child("x-kubernetes-preserve-unknown-fields"))
				return preserves
			}
			at = next
		}
		value, _ := crd.At(at)
		return value
	}
	return !object.Equal(fieldSchema(c.BirthCRD), fieldSchema(c.CRD))
}

func explainOldCRD() applier.Explanation {
	return applier.Explained("Helm never upgrades what is in crds/, and the cluster's old CRD prunes or defaults this field otherwise than the new one.", applyCRDsFirst)
}
