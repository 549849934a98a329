package helm

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/object"
)

// explainField accounts for a field of an object that Helm does upgrade.
func explainField(c applier.Case, manifest object.Object) applier.Explanation {
	f := c.Finding
	_, shipped := manifest.At(f.Path)
	switch earlier := last(c.Earlier).Object; {
	case !appliedServerSide(c.Upgraded) && strategicKind(manifest) != nil && sharesMergeKey(f.Path, manifest, earlier):
		return explanation("Helm's patch tells the items of this list apart by one key alone, and two of them share it.",
			"Upgrade once with --force (in Helm 4, --force-replace), or give the object a new name.")
	case f.IsSecret() && f.Type == finding.LeftoverField && f.Path.HasPrefix("data") && earlier.Get("stringData", f.Path.Last()) != nil:
		return explainStringData(c)
	case isAccount(f.Path) && !shipsAccount(f.Path, manifest) && (shipsAccount(f.Path, earlier) || isAliased(f.Path, earlier)):
		return explainAccount(c)
	case shipped && strategicKind(manifest) == nil && !appliedServerSide(c.Upgraded) && (byOtherTool(c) || isKept(c.Upgraded)):
		return explanation("For a custom resource Helm sends only what changed between two of its own manifests, so one that it adopts keeps its values.",
			"Upgrade once with --force (in Helm 4, --force-replace), or patch each cluster.")
	case !shipped && c.Defaulted:
		return explainDefault(c, "The API server filled in this default for an earlier manifest, and does not work it out again.")
	case !shipped && isSticky(f.Path):
		return explanation("The API server keeps this value of a Service when a manifest stops naming it.",
			"Keep the old value, or give the Service a new name, so that Helm replaces it.")
	case !shipped && f.Type != finding.MissingField && (byOtherTool(c) || isKept(c.Upgraded)):
		return explainDefault(c, "Helm removes only the fields that its previous release held, and it adopted the object with this one already set.")
	}
	return explanation("The chart renders this field differently on an upgrade than on an install.", renderAlike)
}

// explainDefault spells out what a fresh install gets.
func explainDefault(c applier.Case, why string) applier.Explanation {
	path := c.Finding.Path
	value, exists := c.Fresh.At(path)
	e := explanation(why, "Set "+path.String()+" to "+finding.Text(value)+" in the template.")
	switch serverSide := appliedServerSide(c.Upgraded); {
	case object.IsSecretValue(c.Finding.ID, path) && exists:
		e.Fix.Summary = "Set " + path.String() + " in the template."
	case !exists && (serverSide || isItem(path.Last())):
		e.Fix.Summary = "Remove it on each cluster, as `vestige fix cluster` does: no change to the template can."
	default:
		e.Fix.Edit = setField(path, value)
		if serverSide {
			e.Fix.Summary += " That upgrade may need --force-conflicts."
		}
	}
	return e
}

func explainStringData(c applier.Case) applier.Explanation {
	e := explanation("The API server moves stringData into data, so dropping a key from stringData removes nothing.",
		"Remove the key on each cluster, and write data instead of stringData from now on.")
	if !appliedServerSide(c.Upgraded) {
		e.Fix = finding.Fix{Summary: "Set " + c.Finding.Path.String() + " to null in the template.", Edit: setField(c.Finding.Path, nil)}
	}
	return e
}

func isAccount(path object.Path) bool {
	return path.Last() == "serviceAccount" || path.Last() == "serviceAccountName"
}

func sibling(path object.Path, name string) object.Path { return path[:len(path)-1].Child(name) }

func shipsAccount(path object.Path, o object.Object) bool {
	name, _ := o.At(sibling(path, "serviceAccountName"))
	return name != nil && name != ""
}

func isAliased(path object.Path, o object.Object) bool {
	_, ok := o.At(sibling(path, "serviceAccount"))
	return ok
}

func explainAccount(c applier.Case) applier.Explanation {
	path := sibling(c.Finding.Path, "serviceAccountName")
	account, named := c.Fresh.At(path)
	if !named {
		account = "default"
	}
	e := explanation("The API server copies serviceAccountName and its old alias serviceAccount to each other, so the old account comes back.",
		"Set serviceAccountName to "+finding.Text(account)+" in the template.")
	e.Fix.Edit = setField(path, account)
	return e
}

func isSticky(path object.Path) bool {
	return slices.Contains([]string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "ipFamilies", "ipFamilyPolicy"}, path.Last())
}

func isItem(segment string) bool { return strings.Contains(segment, "=") }

// sharesMergeKey reports whether a list on the path has two items with the same
// first key in one of the manifests, such as one port for two protocols.
func sharesMergeKey(path object.Path, manifests ...object.Object) bool {
	for i := range len(path) + 1 {
		for _, m := range manifests {
			value, _ := m.At(path[:i])
			if list, ok := value.([]any); ok && hasTwins(list) {
				return true
			}
		}
	}
	return false
}

func hasTwins(list []any) bool {
	seen := map[string]bool{}
	for _, v := range list {
		item, _ := v.(map[string]any)
		for _, key := range [...]string{"containerPort", "port", "mountPath", "topologyKey", "name"} {
			if item[key] == nil {
				continue
			}
			id := finding.Text(item[key])
			if seen[id] {
				return true
			}
			seen[id] = true
			break
		}
	}
	return false
}

func appliedServerSide(o object.Object) bool {
	return slices.ContainsFunc(o.Items("metadata", "managedFields"), func(entry object.Object) bool {
		return entry.Text("manager") == manager && entry.Text("operation") == "Apply"
	})
}
