package record

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

// Label is on every record's ConfigMap, with the release's name as its value.
const Label = names.Domain + "/release"

const (
	namePrefix   = "vestige.release."
	recordKey    = "record.json"
	inventoryKey = "inventory.json.gz"

	// maxStored is what a ConfigMap holds, less room for the history to grow.
	maxStored   = 900 << 10
	maxUnpacked = 64 << 20
)

// ID identifies the ConfigMap that holds a release's record. Its Lease has the same name.
func ID(namespace, name string) object.ID {
	return object.ID{Kind: "ConfigMap", Namespace: namespace, Name: namePrefix + name}
}

// Is reports whether an object, of which the metadata is enough, holds a record.
func Is(o object.Object) bool {
	return o.Label(Label) != "" && o.ID() == ID(o.Namespace(), o.Label(Label))
}

// ConfigMap returns the record as it is stored. The history is plain JSON, for
// people with kubectl; the inventory is compressed.
func (r *Record) ConfigMap() (object.Object, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(zip).Encode(r.Inventory), zip.Close()); err != nil {
		return nil, err
	}
	if packed.Len() > maxStored {
		return nil, fmt.Errorf("the inventory of %d objects is over the limit of %d KiB; split the release", len(r.Inventory), maxStored>>10)
	}
	head := *r
	head.Inventory = nil
	text, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return nil, err
	}
	return object.Object{
		"apiVersion": "v1", "kind": "ConfigMap",
		"metadata":   map[string]any{"namespace": r.Namespace, "name": ID(r.Namespace, r.Name).Name, "labels": map[string]any{Label: r.Name}},
		"data":       map[string]any{recordKey: string(text)},
		"binaryData": map[string]any{inventoryKey: base64.StdEncoding.EncodeToString(packed.Bytes())},
	}, nil
}

// Read decodes a record's ConfigMap.
func Read(configMap object.Object) (*Record, error) {
	var r Record
	if err := json.Unmarshal([]byte(configMap.Text("data", recordKey)), &r); err != nil {
		return nil, damaged(configMap, recordKey, err)
	}
	if r.SchemaVersion != SchemaVersion {
		return nil, fmt.Errorf("%s has schema version %d, and this vestige reads version %d; use the vestige that wrote it, or a newer one",
			configMap.ID(), r.SchemaVersion, SchemaVersion)
	}
	if err := unpack(configMap.Text("binaryData", inventoryKey), &r.Inventory); err != nil {
		return nil, damaged(configMap, inventoryKey, err)
	}
	return &r, nil
}

func unpack(encoded string, into *[]Item) error {
	packed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return err
	}
	zip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(zip, maxUnpacked))
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(text, into)
}

func damaged(configMap object.Object, key string, err error) error {
	return fmt.Errorf("%s is damaged: %s: %w; restore it, or delete it and apply with --history to take the objects over again", configMap.ID(), key, err)
}
