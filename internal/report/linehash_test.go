package report

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// The hashes were printed by src/fingerprints.ts of github/codeql-action, at commit f3f1edbed.
func TestLineHashesAreThoseOfGitHubsAction(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "c129715d7a2bc9a3:1",
		"\ufeffa: é\r\nb: 😀\r \n\tc\n": "a86ea4f6a9a37ad2:1 66ae397c0691d35d:1 f2078d1c7c7b87e:1 3791504be0bd17cc:1 c129715d7a2bc9a3:1",
		strings.Repeat("Lorem ipsum dolor sit amet.\n", 6): "a7f2ff13bc495cf2:1 a7f2ff13bc495cf2:2 a7f2ff1481e87703:1 a9cf91f7bbf1862b:1 " +
			"55ec222b86bcae53:1 cc97dc7b1d7d8f7b:1 c129715d7a2bc9a3:1",
	} {
		if got := strings.Join(hashLines(text), " "); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestALineInDoubtHasNoHash(t *testing.T) {
	hashes := newLineHashes(fstest.MapFS{"dir/a.yaml": {Data: []byte("a: 1")}, "utf16.yaml": {Data: []byte("\xff\xfea\x00")}})
	for _, p := range []object.Position{{File: "dir/a.yaml", Line: 2}, {File: "utf16.yaml", Line: 1}, {File: "dir", Line: 1}, {File: "../a.yaml", Line: 1}} {
		if got := hashes.at(p); got != "" {
			t.Errorf("%s: got %s", p, got)
		}
	}
}
