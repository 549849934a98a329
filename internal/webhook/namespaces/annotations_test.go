package namespaces

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

func TestWellFormedAnnotations(t *testing.T) {
	for key, values := range map[string]map[string]bool{
		keyUIDs: {
			"1000/10": true, "1000-1009": true, "0/1": true, "2147483647/1": true,
			"": false, "1000": false, "1000/0": false, "0/0": false, "9-1": false, "1000/10 more": false, " 1000/10": false,
			"1000/10,2000/10": false, "-5/10": false, "2147483647/2": false, "4294967295/2": false,
		},
		keyGroups: {"1000/10": true, "1000/10,5-6": true, "1000/10, 5-6": true, "": false, "1000/10,": false},
		keyLabel: {
			"s0:c26,c5": true, "s0": true, "s0:c0.c1023": true, "s0-s0:c0.c1023": true,
			"": false, "s0:": false, "c1,c0": false, "s0:c1024,c1": false, "s0:c1;c2": false, "s0-": false,
		},
	} {
		for value, want := range values {
			if err := malformed(key, value); (err == nil) != want {
				t.Errorf("%s: %q: got %v", key, value, err)
			}
		}
	}
}

func FuzzAcceptedRangesHoldOnlyValidUIDs(f *testing.F) {
	f.Add("1000660000/10000")
	f.Add("5-4294967295")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = malformed(keyGroups, text), malformed(keyLabel, text)
		if block, err := uidrange.ParseBlock(text); malformed(keyUIDs, text) == nil && (err != nil || block.Empty() || block.End >= 1<<31) {
			t.Errorf("%q was accepted", text)
		}
	})
}
