package ocp

import "testing"

func TestParse(t *testing.T) {
	for version, want := range map[string]Release{
		"4.20": 20, "v4.8.11": 8, "4.11.0-fc.3": 11, "4.1": 1, "4.10": 10,
		"": 0, "4": 0, "4.": 0, "4.0": 0, "3.11": 0, "5.1": 0, "4.x": 0, "4.-1": 0, "4.999": 0, "12": 0,
	} {
		if got, err := Parse(version); got != want || (err != nil) != (want == 0) {
			t.Errorf("Parse(%q) = %d, %v; want %d", version, got, err, want)
		}
	}
}

func TestKubernetesMinor(t *testing.T) {
	for release, want := range map[Release]int{1: 13, 2: 14, 3: 16, 11: 24, 20: 33, 0: 33} {
		if got := release.KubernetesMinor(); got != want {
			t.Errorf("%s has Kubernetes 1.%d, want 1.%d", release, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("4.11.0-fc.3")
	f.Add("v4.8")
	f.Fuzz(func(t *testing.T, version string) {
		release, err := Parse(version)
		if err != nil {
			return
		}
		if again, err := Parse(release.String()); err != nil || again != release {
			t.Errorf("%q gave %s, which reads back as %d, %v", version, release, again, err)
		}
	})
}
