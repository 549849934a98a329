package view

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func TestALongValueIsShownWhereItDiffers(t *testing.T) {
	long := strings.Repeat("é", 100)
	for _, test := range []struct{ from, to, want string }{
		{"web:1", "web:2", `~ a: "web:1" → "web:2"`},
		{long + "1", long + "2", `~ a: …` + long[:60] + `1" → …` + long[:60] + `2"`},
		{"1" + long, "2", `~ a: "1` + long[:114] + `… → "2"`},
	} {
		if got := change(apply.Change{Op: apply.Replace, Path: object.Path{"a"}, From: test.from, To: test.to}); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}
