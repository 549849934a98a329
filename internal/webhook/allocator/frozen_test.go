package allocator

import (
	"reflect"
	"testing"

	internalv1 "github.com/openshift/api/securityinternal/v1"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// version1 stands for what clusters have stored, so it must never be edited.
const version1 = `
metadata:
  name: scc-uid
  annotations:
    vestige-k8s.github.io/allocator: '{"version":1,"cursor":4,"freed":[2,1],"reservations":[{"range":"1300/100","name":"shop","uid":"u-1","preset":true,"expires":1767604500}]}'
range: 1000-1999/100
data: CQ==
`

func TestVersion1OpensWhole(t *testing.T) {
	var state internalv1.RangeAllocation
	if err := yaml.UnmarshalStrict([]byte(version1), &state); err != nil {
		t.Fatal(err)
	}
	l, err := decode(&state, smallPool)
	if err != nil {
		t.Fatal(err)
	}
	want := notes{Version: l.Version, Cursor: 4, Freed: []int{2, 1}, Reservations: []reservation{
		{Range: storedBlock{uidrange.Block{Start: 1300, End: 1399}}, Name: "shop", UID: "u-1", Preset: true, Expires: 1767604500},
	}}
	if !reflect.DeepEqual(l.notes, want) || l.taken.Int64() != 0b1001 {
		t.Errorf("got %+v with the blocks %b", l.notes, &l.taken)
	}
}
