package history

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func named(names ...string) (releases []*Release) {
	for _, name := range names {
		releases = append(releases, &Release{Name: name, WorkingTree: name == "0.0.1-tree"})
	}
	return releases
}

func TestReleasesSortByVersion(t *testing.T) {
	want := strings.Fields("v0.9 app-1.2.3 1.2.3.4 2.0.0-alpha.2 2.0.0-alpha.10 2.0.0rc1 app/v2.0.0 4.9 release-4.10 4.11.0-fc.3 4.11 main 0.0.1-tree")
	reversed := slices.Clone(want)
	slices.Reverse(reversed)
	h, err := New(named(reversed...))
	if err != nil || !slices.Equal(h.Names(), want) {
		t.Errorf("got %q, %v", h.Names(), err)
	}
}

func TestParseVersionSplitsOffThePrefix(t *testing.T) {
	for name, want := range map[string]string{
		"v1.2.3": "", "app-v1.2.3": "app-", "charts/app/1.2.3": "charts/app/", "k8s-app-1.2.3-rc.1": "k8s-app-",
		"log4j-2-1.0.0": "log4j-2-", "kiali-operator.v1.47.0": "kiali-operator.", "1.2.3+build.5": "",
	} {
		if v, ok := ParseVersion(name); !ok || v.Prefix != want || v.Number(0) != 1 {
			t.Errorf("%s: got %+v, %v", name, v, ok)
		}
	}
	for _, name := range []string{"", "main", "k8s", "helm3", "99999999999999999999"} {
		if v, ok := ParseVersion(name); ok {
			t.Errorf("%q is read as %+v", name, v)
		}
	}
}

func TestFind(t *testing.T) {
	names := []string{"v1.2.3", "4.8", "4.11.0-fc.3", "4.11", "main"}
	for version, want := range map[string]int{"1.2.3": 0, "4.8.11": 1, "4.8.0": 1, "4.11.0-fc.3": 2, "4.11.0": 3, "main": 4, "1.2.4": -1, "4.9": -1, "x": -1} {
		if got := NewIndex(names).Find(version); got != want {
			t.Errorf("%s: got %d, want %d", version, got, want)
		}
	}
}

func TestFindTellsAReleaseThatWasLeftOutFromATypo(t *testing.T) {
	h := &History{Releases: named("1.0"), Listed: []string{"1.0", "2.0"}}
	for version, want := range map[string]string{"2.0": "is left out", "3.0": "the releases are 1.0"} {
		if _, err := h.Find(version); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", version, err)
		}
	}
}

func TestBadHistoriesAreRefused(t *testing.T) {
	if _, err := New(named("1.0", "1.0")); err == nil {
		t.Error("one release twice is accepted")
	}
	if _, err := New(make([]*Release, MaxReleases+1)); !errors.Is(err, ErrTooManyReleases) {
		t.Errorf("above the limit: %v", err)
	}
}

func TestSchedule(t *testing.T) {
	s, err := ParseSchedule([]string{"4.8.11=c", "a", "2.0.0=ssa:b"})
	if err != nil {
		t.Fatal(err)
	}
	for release, want := range map[string]string{"1.0.0": "a", "v2.0.0": "ssa:b", "4.7": "ssa:b", "4.8": "c", "working tree": "c"} {
		if got := s.At(release); got != want {
			t.Errorf("%s: got %q, want %q", release, got, want)
		}
	}
	for _, specs := range [][]string{{"a", "b"}, {"=a"}, {"1="}, {""}} {
		if _, err := ParseSchedule(specs); err == nil {
			t.Errorf("%q is accepted", specs)
		}
	}
}

func FuzzVersions(f *testing.F) {
	f.Add("4.11.0-fc.3", "app-2-v1.0")
	f.Fuzz(func(t *testing.T, a, b string) {
		if CompareNames(a, b) != -CompareNames(b, a) || CompareNames(a, a) != 0 {
			t.Errorf("%q and %q have no order", a, b)
		}
		if NewIndex([]string{a}).Find(a) != 0 {
			t.Errorf("%q does not find itself", a)
		}
	})
}
