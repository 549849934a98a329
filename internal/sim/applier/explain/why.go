// Package explain explains findings in the ways that all patching appliers
// share: what the API server itself keeps, and repairs that are tried before they are offered.
package explain

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/convert"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

func isNull(manifest object.Object, path object.Path) bool {
	parent, _ := manifest.At(path[:len(path)-1])
	fields, _ := parent.(map[string]any)
	value, written := fields[path.Last()]
	return written && value == nil
}

func namesServiceAccount(path object.Path) bool {
	return len(path) > 1 && path[len(path)-2] == "spec" && (path.Last() == "serviceAccount" || path.Last() == "serviceAccountName")
}

// Server says why the API server itself refuses the hop or keeps the field,
// whatever the tool. It is "" if the cause lies with the tool.
func Server(c applier.Case) string {
	if c.Refusal != nil {
		return refused(c.Refusal)
	}
	id, path, earlier := c.Finding.ID, c.Finding.Path, history.Last(c.Earlier).Object
	builtIn := builtin.Lookup(c.Upgraded.GVK()) != nil
	switch {
	case builtIn && namesServiceAccount(path):
		return "The server copies serviceAccountName and its old alias serviceAccount into each other, so the one that a manifest drops or changes is restored from the other."
	case id.IsSecret() && len(path) == 2 && path[0] == "data" && (c.Defaulted || earlier.Get("stringData", path[1]) != nil):
		return "The server moves stringData into data, where no tool looks for a key that stringData has dropped."
	case id.Is("", "Service") && (path.HasPrefix("spec", "clusterIP") || path.HasPrefix("spec", "clusterIPs")):
		return "The server keeps a Service's clusterIP, None included, when an update leaves it out."
	case id.Is("", "Service") && (path.HasPrefix("spec", "ipFamilyPolicy") || path.HasPrefix("spec", "ipFamilies")):
		return "The server keeps a Service's IP families when an update leaves them out."
	case id.IsNamespace() && path.HasPrefix("spec"):
		return "The server ignores changes to a Namespace's finalizers, except through the finalize subresource."
	case !earlier.Has(path) && convert.To(earlier, c.Fresh.APIVersion()).Has(path):
		return "The earlier manifest had this field under its name in an older API version, and the patch removes only that name."
	case c.Finding.Type == finding.MissingField && isNull(history.Last(c.Manifests).Object, path):
		return "The manifest has null here, which a create stores as an empty value and a patch takes for a deletion."
	case c.Finding.Type == finding.MissingField && !history.Last(c.Manifests).Object.Has(path):
		return "The server fills in this default only when the fields around it are unset, and on the upgraded object they were already stored."
	case IsToolLabel(path) && !earlier.Has(path):
		return "Helm adds this label to what it applies, and the tool that took over does not remove it."
	case c.Defaulted:
		return defaulted(c, builtIn)
	}
	return ""
}

// IsToolLabel reports whether a field is the label that Helm adds to each manifest.
func IsToolLabel(path object.Path) bool {
	return slices.Equal(path, object.Path{"metadata", "labels", "app.kubernetes.io/managed-by"})
}

func defaulted(c applier.Case, builtIn bool) string {
	switch earlier := history.Last(c.Earlier).Object; {
	case !builtIn:
		return "The server stored the default that the CRD had at the time, and a later CRD does not change what is stored."
	case c.Finding.Path.Last() == "imagePullPolicy":
		return "The server derives imagePullPolicy from the image's tag once, and keeps it when the image changes."
	case c.Finding.Path.Last() == "policyTypes":
		return "The server derives policyTypes from the rules once, and keeps it when egress rules come or go."
	case earlier != nil && earlier.APIVersion() != c.Fresh.APIVersion():
		return "The server stored the default of an older API version, and keeps it when the manifest moves to a newer one."
	}
	return "The server stored a default that followed from an earlier manifest, and does not work it out again."
}

func refused(r *apiserver.Refusal) string {
	switch r.Reason {
	case apiserver.Immutable:
		return "The API server does not let this field change once the object exists."
	case apiserver.StoredVersion:
		return "The API server does not let a CRD drop a version while status.storedVersions lists it."
	case apiserver.NoSuchKind:
		return "The cluster's CRD lacks a version, field or value that the manifest uses."
	case apiserver.Conflict:
		return "Server-side apply without force does not change a field that another manager owns."
	case apiserver.Invalid:
		if r.PatchFailed {
			return "A strategic merge patch cannot be made for a list whose items repeat or lack their merge key."
		}
		return "The patch leaves an old field beside the new ones, and the API server refuses the combination."
	default:
		return ""
	}
}

// ServerSide says why server-side apply by a manager leaves the finding.
func ServerSide(c applier.Case, manager string) string {
	if c.Refusal != nil && c.Refusal.Reason == apiserver.Invalid {
		if c.Refusal.PatchFailed {
			return "Server-side apply needs the stored object and the manifest both to fit the cluster's CRD, and a field has changed its type."
		}
		if strings.HasSuffix(c.Refusal.Message, `"null"`) {
			return "Server-side apply leaves null where it removes the last entry of a map or list, and the CRD does not allow null there."
		}
		return "Server-side apply keeps defaults and other managers' fields beside the new ones, and the API server refuses the combination."
	}
	if why := Server(c); why != "" {
		return why
	}
	var others []string
	for _, w := range ownership.Writers(c.Upgraded, c.Finding.Path) {
		if w.Manager != manager {
			others = append(others, strconv.Quote(w.Manager))
		} else if w.Operation != ownership.Apply {
			others = append(others, strconv.Quote(w.Manager)+" as an updater")
		}
	}
	if len(others) == 0 {
		return "Server-side apply removes only the fields that its own manager has applied, and no manager owns this one."
	}
	slices.Sort(others)
	return "Server-side apply removes only the fields that no other manager owns, and this one is owned by " + strings.Join(slices.Compact(others), " and ") + "."
}

// Collision says that a strategic merge patch mixed up items of the list that the
// finding is in. It is "" if no object of the case has two items with one merge key there.
func Collision(c applier.Case) string {
	for i, segment := range c.Finding.Path {
		if !object.IsItem(segment) {
			continue
		}
		// The first of an item's sorted keys is its merge key.
		key, _, _ := strings.Cut(segment, "=")
		if repeats(c, c.Finding.Path[:i], key) {
			return collision(key)
		}
	}
	for _, key := range [...]string{"name", "port", "containerPort"} {
		if repeats(c, c.Finding.Path, key) {
			return collision(key)
		}
	}
	return ""
}

func collision(key string) string {
	return "A strategic merge patch tells this list's items apart by " + key + " alone, so it mixes up items that share one."
}

func repeats(c applier.Case, list object.Path, key string) bool {
	if builtin.Lookup(c.Upgraded.GVK()) == nil {
		return false
	}
	return slices.ContainsFunc([]object.Object{history.Last(c.Earlier).Object, history.Last(c.Manifests).Object, c.Upgraded}, func(o object.Object) bool {
		value, _ := o.At(list)
		seen := map[string]bool{}
		for _, item := range (object.Object{"items": value}).Items("items") {
			text := object.ItemSegment(item, []string{key})
			if seen[text] && item[key] != nil {
				return true
			}
			seen[text] = true
		}
		return false
	})
}
