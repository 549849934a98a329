package builtin

import "k8s.io/apimachinery/pkg/util/strategicpatch"

// PatchMeta says how a strategic merge patch treats the kind's lists.
func (k *Kind) PatchMeta() strategicpatch.LookupPatchMeta {
	return lenientMeta{strategicpatch.PatchMetaFromStruct{T: k.goType}}
}

// lenientMeta gives no strategy to a field that the Go type cannot answer for,
// where the library would fail: an unknown one, or one inside a CRD's schema.
type lenientMeta struct {
	known strategicpatch.LookupPatchMeta
}

func (m lenientMeta) LookupPatchMetadataForStruct(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	return m.lookup(strategicpatch.LookupPatchMeta.LookupPatchMetadataForStruct, key)
}

func (m lenientMeta) LookupPatchMetadataForSlice(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	return m.lookup(strategicpatch.LookupPatchMeta.LookupPatchMetadataForSlice, key)
}

type metaLookup func(strategicpatch.LookupPatchMeta, string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error)

func (m lenientMeta) lookup(find metaLookup, key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if m.known != nil {
		if child, meta, err := find(m.known, key); err == nil {
			return lenientMeta{child}, meta, nil
		}
	}
	return lenientMeta{}, strategicpatch.PatchMeta{}, nil
}

func (m lenientMeta) Name() string {
	if m.known == nil {
		return "unknown"
	}
	return m.known.Name()
}
