package snapshot

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unique"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// HelmSelector is the label of Helm's release records.
const HelmSelector = "owner=helm"

// HelmRevision is one install, upgrade or rollback that Helm recorded.
type HelmRevision struct {
	Namespace, Release string
	Number             int
	Status             string
	// Chart, Version and Time are empty if the record cannot be read, as in a must-gather.
	Chart, Version, Time string
	// ServerSide means that Helm 4 made it with server-side apply.
	ServerSide bool

	// content is nil if the record cannot be read. It holds passwords, so it lies
	// behind a pointer, where neither fmt nor encoding/json prints it.
	content *helmContent
}

// helmContent stays text until it is asked for, and revisions with equal text share it.
type helmContent struct {
	manifest, values unique.Handle[string]
	hooks            []unique.Handle[string]
}

// Values returns those that the user gave, without the chart's defaults. They must not reach any output unmasked.
func (r HelmRevision) Values() object.Object {
	var values map[string]any
	if r.content == nil || utiljson.Unmarshal([]byte(r.content.values.Value()), &values) != nil {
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
		file, err := manifest.Parse(fmt.Sprintf("revision %d", r.Number), []byte(text.Value()))
		if err != nil {
			return nil, unreadable
		}
		role := history.Regular
		if i > 0 {
			role = history.Hook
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
	revision := HelmRevision{Namespace: o.Namespace(), Release: o.Label("name"), Number: number, Status: o.Label("status")}
	var record struct {
		Info struct {
			LastDeployed string `json:"last_deployed"`
		} `json:"info"`
		Chart struct {
			Metadata struct{ Name, Version string } `json:"metadata"`
		} `json:"chart"`
		Config   json.RawMessage `json:"config"`
		Manifest string          `json:"manifest"`
		Hooks    []struct {
			Manifest string `json:"manifest"`
		} `json:"hooks"`
		ApplyMethod string `json:"apply_method"`
	}
	if text, err := helmPayload(o); err == nil && json.NewDecoder(io.LimitReader(text, manifest.MaxFileSize)).Decode(&record) == nil {
		revision.Chart, revision.Version = record.Chart.Metadata.Name, record.Chart.Metadata.Version
		revision.Time, revision.ServerSide = record.Info.LastDeployed, record.ApplyMethod == "ssa"
		revision.content = &helmContent{manifest: unique.Make(record.Manifest), values: unique.Make(string(record.Config))}
		for _, hook := range record.Hooks {
			revision.content.hooks = append(revision.content.hooks, unique.Make(hook.Manifest))
		}
	}
	return revision, true
}

func helmPayload(o object.Object) (io.Reader, error) {
	data, err := base64.StdEncoding.DecodeString(o.Text("data", "release"))
	if err == nil && o.ID().IsSecret() {
		data, err = base64.StdEncoding.DecodeString(string(data))
	}
	if err != nil {
		return nil, err
	}
	// Old records are not compressed.
	if bytes.HasPrefix(data, []byte("{")) {
		return bytes.NewReader(data), nil
	}
	return gzip.NewReader(bytes.NewReader(data))
}
