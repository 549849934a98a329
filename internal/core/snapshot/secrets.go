package snapshot

import (
	"encoding/base64"
	"hash/maphash"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// digests tell whether a Secret holds a value, without keeping it. Their seed dies with the process.
type digests struct {
	seed maphash.Seed
	byID map[object.ID]map[string]uint64
}

func (d digests) of(secret object.Object) map[string]uint64 {
	if !secret.ID().IsSecret() || IsHelmRecord(secret) {
		return nil
	}
	sums := map[string]uint64{}
	for key, value := range secret.TextMap("data") {
		sums[key] = maphash.String(d.seed, value)
	}
	return sums
}

// SecretDiffers reports whether a Secret's key is known to hold something else than that base64 text.
func (s *Snapshot) SecretDiffers(id object.ID, key, value string) bool {
	sum, known := s.secrets.byID[id][key]
	return known && sum != maphash.String(s.secrets.seed, value)
}

// WithSecretValues gives each key of a live Secret the value of one of the others that is known to be the same, or else a stand-in.
func (s *Snapshot) WithSecretValues(live object.Object, others ...object.Object) object.Object {
	if !live.ID().IsSecret() || live["data"] == nil {
		return live
	}
	data := map[string]any{}
	for key := range live.Map("data") {
		data[key] = base64.StdEncoding.EncodeToString([]byte("another value"))
		for _, other := range slices.Backward(others) {
			if value, known := other.Get("data", key).(string); known && !s.SecretDiffers(live.ID(), key, value) {
				data[key] = value
			}
		}
	}
	return live.With(data, "data")
}
