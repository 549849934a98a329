package rule

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func secretRegenerated() Rule {
	db := exampleDatabase()
	db.container += ", envFrom: [{secretRef: {name: login}}]"
	with := func(password string) string {
		return documents("apiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata:\n  PASSWORD: {{ "+password+" }}\n", db.String())
	}
	const drawn = "randAlphaNum 16 | b64enc"
	return Rule{
		ID: "secret-regenerated", Title: "The upgrade generates a new password or key", Severity: finding.High, Scope: LastHop, Drawn: true,
		Why: "A template generates new random values each time that it is rendered, while stored data and running pods keep the old ones. " +
			"It is high where a workload that reads the value has persistent storage, and otherwise low.",
		Fix:   "Under Helm, read the live value with lookup. Under a tool that renders without the cluster, take it from values or from a Secret that is made once.",
		Fresh: with(drawn), Failing: with(drawn),
		Passing:  with(`dig "data" "PASSWORD" (` + drawn + `) (lookup "v1" "Secret" .Release.Namespace "login")`),
		CheckHop: checkSecretRegenerated,
	}
}

var (
	secretName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(passw(or)?d|pass|secret|key|token|cookie|salt)$`)
	})
	// Programs sign sessions and calls with such a value, and tend to store nothing that depends on it.
	signingName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(secret|token)$|csrf|session`) })
	// A hash gets a new salt and a date moves on, though the password stays.
	harmlessChange = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$2[aby]\$\d\d\$|^\d{4}-\d\d-\d\d`) })
)

func checkSecretRegenerated(h *Hop) (hits []Hit) {
	for _, id := range h.After.ids(func(id object.ID) bool { return len(h.redrawn(id)) > 0 }) {
		random := h.After.manifest(id).Random()
		switch {
		case keepsPods(id):
			hits = append(hits, h.redrawnVariables(id, random)...)
		case h.After.Objects[id]["immutable"] == true && !h.recreates(id):
			// The server refuses the new value.
		case id.IsSecret() || id.Is("", "ConfigMap"):
			for _, path := range random {
				if len(path) == 2 && path[0] == "data" && (id.IsSecret() || secretName().MatchString(path[1])) {
					hits = append(hits, h.redrawnKey(id, path[1])...)
				}
			}
		}
	}
	return hits
}

// keepsData reports whether a workload has claims on both sides of the hop.
func (h *Hop) keepsData(w carried) bool {
	return len(h.Before.claimMounts(w.before)) > 0 && len(h.After.claimMounts(w.after)) > 0
}

// readersOf returns the running workloads that get a key in the place of an earlier value, which may have come from elsewhere.
func (h *Hop) readersOf(id object.ID, key string) []carried {
	return slices.DeleteFunc(h.carried(), func(w carried) bool {
		before := h.Before.settings(w.before)
		return !slices.ContainsFunc(h.After.settings(w.after), func(s setting) bool {
			return s.source == id && s.key == key && slices.ContainsFunc(before, func(old setting) bool { return old.as == s.as || old.source == id && old.key == key })
		})
	})
}

func decodedKey(secret object.Object, key string) string {
	value, _ := base64.StdEncoding.DecodeString(secret.Text("data", key))
	return string(value)
}

func (h *Hop) redrawnKey(id object.ID, key string) []Hit {
	o, readers := h.After.Objects[id], h.readersOf(id, key)
	_, existed := h.Before.Objects[id].Map("data")[key]
	if !existed && len(readers) == 0 || harmlessChange().MatchString(decodedKey(o, key)) {
		return nil
	}
	hit := Hit{Subject: id, Path: object.Path{"data", key}, Detail: key, Certain: true, Severity: finding.Low, Fix: finding.Fix{Summary: h.keepRandom()}}
	what := "the key " + key
	// No data depends on a certificate, and its parts make one finding.
	certificate := strings.HasPrefix(decodedKey(o, key), "-----BEGIN") &&
		slices.ContainsFunc(keysOf(o), func(other string) bool { return strings.HasPrefix(decodedKey(o, other), "-----BEGIN CERTIFICATE") })
	if certificate {
		hit.Path, hit.Detail, what = object.Path{"data"}, "certificate", "its certificate"
	}
	staysUp := func(w carried) bool { return !h.redraws(w.id, w.after.Path...) }
	stateful, stale := slices.IndexFunc(readers, h.keepsData), slices.IndexFunc(readers, staysUp)
	// A chart that restarts the pods with each new signing key rotates it on purpose.
	rotated := signingName().MatchString(key) && !slices.ContainsFunc(readers, func(w carried) bool { return h.keepsData(w) && staysUp(w) })
	switch {
	case stateful >= 0 && !certificate && !rotated:
		hit.Severity, hit.Detail = finding.High, key+" with storage"
		hit.Message = fmt.Sprintf("the upgrade generates %s again, while the data of %s keeps the old value", what, readers[stateful].id)
	case stale >= 0:
		hit.Message = fmt.Sprintf("the upgrade generates %s again, while the running pods of %s keep the old value", what, readers[stale].id)
	case len(readers) == 0 || stateful >= 0:
		hit.Message = fmt.Sprintf("the upgrade generates %s again, so whatever holds the old value stops matching", what)
	default:
		// Every reader restarts with the new value, and has stored nothing.
		return nil
	}
	return []Hit{hit}
}

// redrawnVariables finds a password that is drawn straight into the environment of a workload with storage.
func (h *Hop) redrawnVariables(id object.ID, random []object.Path) (hits []Hit) {
	if !slices.ContainsFunc(h.carried(), func(w carried) bool { return w.id == id && h.keepsData(w) }) {
		return nil
	}
	for _, path := range random {
		n := len(path)
		if n < 3 || path[n-3] != "env" || !secretName().MatchString(path[n-2]) || !h.Before.Objects[id].Has(path[:n-1]) {
			continue
		}
		name := strings.TrimPrefix(path[n-2], "name=")
		hits = append(hits, Hit{
			Subject: id, Path: path, Detail: name, Certain: true,
			Message: fmt.Sprintf("the upgrade generates the variable %s again, while the data on its claims keeps the old value", name),
			Fix:     finding.Fix{Summary: "Move it to a Secret. " + h.keepRandom()},
		})
	}
	return hits
}
