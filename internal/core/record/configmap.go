package record

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

// Label is on every record's ConfigMap, with the release's name as its value.
const Label = names.Domain + "/release"

const (
	namePrefix   = "vestige.release."
	recordKey    = "record.json"
	inventoryKey = "inventory.json.gz"
	partsKey     = "inventory.parts"

	// maxPacked is what a ConfigMap holds, less room for the history.
	maxPacked   = 900 << 10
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

// IsPart reports whether an object, of which the metadata is enough, holds a part of a record's inventory.
func IsPart(o object.Object) bool {
	return o.Label(Label) != "" && o.ID().Is("", "ConfigMap") && strings.HasPrefix(o.Name(), namePrefix+o.Label(Label)+".")
}

// Parts names the ConfigMaps that hold a record's inventory, in order; none if the record holds it itself.
func Parts(configMap object.Object) []object.ID {
	var ids []object.ID
	for name := range strings.FieldsSeq(configMap.Text("data", partsKey)) {
		ids = append(ids, object.ID{Kind: "ConfigMap", Namespace: configMap.Namespace(), Name: name})
	}
	return ids
}

// CheckSize fails if the items could not be stored once each has its UID and digests.
func CheckSize(inventory []Item) error {
	const room = 128
	text, err := json.Marshal(inventory)
	if err == nil && len(text)+room*len(inventory) > maxUnpacked {
		return errTooLarge(inventory)
	}
	return err
}

func errTooLarge(inventory []Item) error {
	return fmt.Errorf("the inventory of %d objects is over the limit of %d MiB; split the release", len(inventory), maxUnpacked>>20)
}

// ConfigMaps returns the record as it is stored. The history is plain JSON, for people
// with kubectl; the inventory is compressed. One that does not fit beside the history is
// cut into parts, to be written first. Their names follow from their content, so the
// stored record stays whole until its own ConfigMap is replaced.
func (r *Record) ConfigMaps() (configMap object.Object, parts []object.Object, err error) {
	packed, err := pack(r.Inventory)
	if err != nil {
		return nil, nil, err
	}
	head, name := *r, ID(r.Namespace, r.Name).Name
	head.SchemaVersion, head.Inventory = SchemaVersion, nil
	text, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return nil, nil, err
	}
	if len(packed) <= maxPacked && len(packed)+len(text) <= corev1.MaxSecretSize {
		return r.holder(name, packed).With(string(text), "data", recordKey), nil, nil
	}
	var names []string
	sum := sha256.Sum256(packed)
	for piece := range slices.Chunk(packed, maxPacked) {
		part := r.holder(fmt.Sprintf("%s.%x-%d", name, sum[:6], len(parts)+1), piece)
		parts, names = append(parts, part), append(names, part.Name())
	}
	head.SchemaVersion = splitVersion
	if text, err = json.MarshalIndent(head, "", "  "); err != nil {
		return nil, nil, err
	}
	data := map[string]any{recordKey: string(text), partsKey: strings.Join(names, "\n")}
	return r.holder(name, nil).Without("binaryData").With(data, "data"), parts, nil
}

func (r *Record) holder(name string, packed []byte) object.Object {
	return object.Object{
		"apiVersion": "v1", "kind": "ConfigMap",
		"metadata":   map[string]any{"namespace": r.Namespace, "name": name, "labels": map[string]any{Label: r.Name}},
		"binaryData": map[string]any{inventoryKey: base64.StdEncoding.EncodeToString(packed)},
	}
}

func pack(inventory []Item) ([]byte, error) {
	text, err := json.Marshal(inventory)
	if err != nil {
		return nil, err
	}
	if len(text) > maxUnpacked {
		return nil, errTooLarge(inventory)
	}
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err = zip.Write(text)
	err = errors.Join(err, zip.Close())
	return packed.Bytes(), err
}

// Read decodes a record's ConfigMap. Others must include the ConfigMaps that Parts names.
func Read(configMap object.Object, others ...object.Object) (*Record, error) {
	var r Record
	if err := json.Unmarshal([]byte(configMap.Text("data", recordKey)), &r); err != nil {
		return nil, damaged(configMap, recordKey, err)
	}
	var holders []object.Object
	switch r.SchemaVersion {
	case SchemaVersion:
		holders = append(holders, configMap)
	case splitVersion:
		for _, id := range Parts(configMap) {
			i := slices.IndexFunc(others, func(o object.Object) bool { return o.ID() == id })
			if i < 0 {
				return nil, damaged(configMap, partsKey, fmt.Errorf("%s is missing, unless a running apply has just replaced it", id))
			}
			holders = append(holders, others[i])
		}
	default:
		return nil, fmt.Errorf("%s has schema version %d, and this vestige reads up to version %d; use the vestige that wrote it, or a newer one",
			configMap.ID(), r.SchemaVersion, splitVersion)
	}
	if err := unpack(holders, &r.Inventory); err != nil {
		return nil, damaged(configMap, inventoryKey, err)
	}
	return &r, nil
}

func unpack(holders []object.Object, into *[]Item) error {
	var pieces []io.Reader
	for _, holder := range holders {
		pieces = append(pieces, base64.NewDecoder(base64.StdEncoding, strings.NewReader(holder.Text("binaryData", inventoryKey))))
	}
	zip, err := gzip.NewReader(io.MultiReader(pieces...))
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
