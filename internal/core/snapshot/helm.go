package snapshot

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unique"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// HelmSelector is the label of Helm's release records.
const HelmSelector = "owner=helm"

// HelmRevision is one install, upgrade or rollback that Helm recorded.
type HelmRevision struct {
	// Namespace is that of the release's objects, and Storage that of the record.
	Namespace, Storage, Release string
	Number                      int
	Status                      string
	InConfigMap                 bool
	// Rollback and Uninstalled hold whatever the status has become since.
	Rollback, Uninstalled bool
	// Chart, Version and Time are empty if the record cannot be read, as in a must-gather.
	Chart, Version, Time string
	// ServerSide means that Helm 4 made it with server-side apply.
	ServerSide bool

	// unfinished means that it failed or was killed, though a later revision may have marked it superseded.
	unfinished bool
	// content is nil if the record cannot be read. It holds passwords, so it lies
	// behind a pointer, where neither fmt nor encoding/json prints it.
	content *helmContent
}

// helmContent stays text until it is asked for, and revisions with equal text share it.
type helmContent struct {
	manifest, values, defaults unique.Handle[string]
	hooks                      []unique.Handle[string]
	// packed is the whole record, if an upgrade may start from it.
	packed []byte
}

// Values returns those that the user gave, without the chart's defaults. They must not reach any output unmasked.
func (r HelmRevision) Values() object.Object {
	if r.content == nil {
		return nil
	}
	return decodeValues(r.content.values)
}

// Defaults returns the chart's values, which after --reuse-values hold the user's too.
func (r HelmRevision) Defaults() object.Object {
	if r.content == nil {
		return nil
	}
	if values := decodeValues(r.content.defaults); values != nil {
		return values
	}
	return object.Object{}
}

// RecordedChart returns the chart as Helm's JSON, which has no subcharts. It is nil for a superseded revision.
func (r HelmRevision) RecordedChart() json.RawMessage {
	var record struct{ Chart json.RawMessage }
	if r.content == nil || decodeRecord(r.content.packed, &record) != nil {
		return nil
	}
	return record.Chart
}

// decodeValues makes every number a float64, as Helm does when it reads a record.
func decodeValues(text unique.Handle[string]) (values object.Object) {
	if json.Unmarshal([]byte(text.Value()), &values) != nil {
		return nil
	}
	return values
}

// Manifests returns the revision's objects and then its hooks, with their namespaces as written.
// They must not reach any output unmasked, and so the error quotes nothing of them.
func (r HelmRevision) Manifests() ([]history.Manifest, error) {
	unreadable := fmt.Errorf("revision %d of the Helm release %s/%s cannot be read", r.Number, r.Namespace, r.Release)
	if r.content == nil {
		return nil, unreadable
	}
	var manifests []history.Manifest
	for i, text := range append([]unique.Handle[string]{r.content.manifest}, r.content.hooks...) {
		role, name := history.Regular, fmt.Sprintf("revision %d", r.Number)
		if i > 0 {
			role, name = history.Hook, "a hook of "+name
		}
		file, err := manifest.Parse(name, []byte(text.Value()))
		if err != nil {
			return nil, unreadable
		}
		for _, doc := range file.Docs {
			manifests = append(manifests, history.Manifest{Doc: doc, Role: role})
		}
	}
	return manifests, nil
}

// IsHelmRecord reports whether Helm keeps a revision in the object.
func IsHelmRecord(o object.Object) bool {
	return o.Label("owner") == "helm" && strings.HasPrefix(o.Name(), "sh.helm.release.v1.")
}

// helmRevision reads a record of Helm's Secret or ConfigMap driver. Helm's own
// decoder is not exported, and would decode the templates too.
func helmRevision(o object.Object) (HelmRevision, bool) {
	if !IsHelmRecord(o) {
		return HelmRevision{}, false
	}
	number, err := strconv.Atoi(o.Label("version"))
	if err != nil {
		return HelmRevision{}, false
	}
	revision := HelmRevision{Namespace: o.Namespace(), Storage: o.Namespace(), Release: o.Label("name"), Number: number, Status: o.Label("status")}
	revision.InConfigMap, revision.Uninstalled = !o.ID().IsSecret(), revision.Status == "uninstalled"
	var record struct {
		Namespace string `json:"namespace"`
		Info      struct {
			Description  string `json:"description"`
			LastDeployed string `json:"last_deployed"`
		} `json:"info"`
		Chart struct {
			Metadata struct{ Name, Version string } `json:"metadata"`
			Values   json.RawMessage                `json:"values"`
		} `json:"chart"`
		Config   json.RawMessage `json:"config"`
		Manifest string          `json:"manifest"`
		Hooks    []struct {
			Manifest string `json:"manifest"`
		} `json:"hooks"`
		ApplyMethod string `json:"apply_method"`
	}
	packed, err := helmPayload(o)
	if err == nil && decodeRecord(packed, &record) == nil {
		revision.Chart, revision.Version = record.Chart.Metadata.Name, record.Chart.Metadata.Version
		revision.Time, revision.ServerSide = record.Info.LastDeployed, record.ApplyMethod == "ssa"
		revision.Namespace = cmp.Or(record.Namespace, revision.Storage)
		revision.describe(record.Info.Description)
		revision.content = &helmContent{
			manifest: unique.Make(record.Manifest), values: unique.Make(string(record.Config)), defaults: unique.Make(string(record.Chart.Values)),
		}
		if revision.Status != "superseded" {
			revision.content.packed = packed
		}
		for _, hook := range record.Hooks {
			revision.content.hooks = append(revision.content.hooks, unique.Make(hook.Manifest))
		}
	}
	return revision, true
}

var failure = regexp.MustCompile(`^(Release|Upgrade|Rollback) "[^"]*" failed|^Preparing upgrade$|^Initial install underway$`)

// describe reads the description that Helm's actions gave a revision. It is not kept, as an error in it may quote a value.
func (r *HelmRevision) describe(description string) {
	r.Rollback = strings.HasPrefix(description, "Rollback ")
	r.Uninstalled = r.Uninstalled || description == "Uninstallation complete"
	r.unfinished = failure.MatchString(description)
}

func helmPayload(o object.Object) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(o.Text("data", "release"))
	if err == nil && o.ID().IsSecret() {
		data, err = base64.StdEncoding.DecodeString(string(data))
	}
	return data, err
}

func decodeRecord(packed []byte, into any) (err error) {
	var text io.Reader = bytes.NewReader(packed)
	// Old records are not compressed.
	if !bytes.HasPrefix(packed, []byte("{")) {
		if text, err = gzip.NewReader(text); err != nil {
			return err
		}
	}
	return json.NewDecoder(io.LimitReader(text, manifest.MaxFileSize)).Decode(into)
}
