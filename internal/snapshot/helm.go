package snapshot

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/object"
)

// HelmSelector is the label of Helm's release records.
const HelmSelector = "owner=helm"

// HelmRevision is one install, upgrade or rollback that Helm recorded, without its values and manifests.
type HelmRevision struct {
	Namespace, Release string
	Number             int
	Status             string
	// Chart, Version and Time are empty if the record cannot be read, as in a must-gather.
	Chart, Version, Time string
	// ServerSide means that Helm 4 made it with server-side apply.
	ServerSide bool
}

// helmRevision reads a record of Helm's Secret or ConfigMap driver. Helm's own
// decoder is not exported, and would decode the values and templates too.
func helmRevision(o object.Object) (HelmRevision, bool) {
	if o.Label("owner") != "helm" || !strings.HasPrefix(o.Name(), "sh.helm.release.v1.") {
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
		ApplyMethod string `json:"apply_method"`
	}
	if text, err := helmPayload(o); err == nil && json.NewDecoder(io.LimitReader(text, manifest.MaxFileSize)).Decode(&record) == nil {
		revision.Chart, revision.Version = record.Chart.Metadata.Name, record.Chart.Metadata.Version
		revision.Time, revision.ServerSide = record.Info.LastDeployed, record.ApplyMethod == "ssa"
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
