package runlevel

import "testing"

func TestBypassed(t *testing.T) {
	for _, tt := range []struct {
		namespace, level string
		want             bool
	}{
		{"shop", "0", true},
		{"shop", "1", true},
		{"shop", "", false},
		{"shop", "2", false},
		{"shop", "00", false},
		{"shop", "true", false},
		{"default", "2", true},
		{"kube-system", "", true},
		{"openshift-infra", "", true},
		{"kube-node-lease", "", false},
		{"openshift-monitoring", "", false},
	} {
		if got := Bypassed(tt.namespace, map[string]string{Label: tt.level}); got != tt.want {
			t.Errorf("Bypassed(%s, level %q) = %v", tt.namespace, tt.level, got)
		}
	}
}
