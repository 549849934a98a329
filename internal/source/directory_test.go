package source_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source"
)

// holding puts one manifest in each folder.
func holding(dirs ...string) files {
	all := files{}
	for i, dir := range dirs {
		all[dir+"/cm.yaml"] = configMap(fmt.Sprint("cm", i))
	}
	return all
}

func TestWhatADirectoryIs(t *testing.T) {
	cm, one := configMap("a"), releases("src")
	for name, test := range map[string]struct {
		files files
		want  outcome
	}{
		"versions sort by number":       {holding("4.10", "4.9", "4.11", "4.11.0-fc.3"), releases("4.9 4.10 4.11.0-fc.3 4.11")},
		"prefixed versions":             {holding("release-1.2", "release-1.10"), releases("release-1.2 release-1.10")},
		"whole numbers":                 {holding("v1", "v2", "v10"), releases("v1 v2 v10")},
		"dates":                         {holding("2024-02-01", "2023-12-30"), releases("2023-12-30 2024-02-01")},
		"a history of one":              {holding("1.0.0"), releases("1.0.0")},
		"a prefix gained on the way":    {holding("1.0", "app-1.1", "app-1.2"), releases("1.0 app-1.1 app-1.2")},
		"documents beside a history":    {holding("1.0", "2.0").and(files{"README.md": "x", "docs/a.md": "x", "vestige.yaml": "since: '1.0'"}), releases("1.0 2.0")},
		"manifests beside a history":    {holding("1.0", "2.0", "examples"), releases("1.0 2.0").noting("not named like a version: examples")},
		"API versions":                  {holding("v1", "v1beta1"), one},
		"API versions beside manifests": {holding("v1", "v2", "."), one},
		"API versions further down":     {holding("api/v1", "api/v2"), one},
		"numbered steps":                {holding("01-namespaces", "02-apps"), one},
		"numbered instances":            {holding("worker-1", "worker-2"), one},
		"vendored components":           {holding("istio-1.20", "cert-manager-1.14"), one},
		"one vendored component":        {holding("istio-1.20", "."), one},
		"two products":                  {holding("app-1.0", "app-1.1", "db-1.0", "db-2.0"), failure("2 series", "--series app  (app-1.0 to app-1.1", "--series db")},
		"a file for each release":       {files{"install-v1.2.yaml": cm, "install-v1.10.YAML": cm}, releases("v1.2 v1.10")},
		"a copy of the latest file":     {files{"install-v1.2.yaml": cm, "install-v1.3.yaml": cm, "install-latest.yaml": cm}, releases("v1.2 v1.3").noting("install-latest.yaml")},
		"a copy with no version":        {files{"install-v1.2.yaml": cm, "install-v1.3.yaml": cm, "install.yaml": cm}, releases("v1.2 v1.3").noting("install.yaml")},
		"files of one release":          {files{"reviews-v1.yaml": cm, "reviews-v2.yaml": cm}, one},
		"versioned files among others":  {files{"crds-1.1.yaml": cm, "crds-1.2.yaml": cm, "app.yaml": cm}, one},
		"numbered files":                {files{"1.yaml": cm, "2.yaml": cm}, one},
		"a chart goes by its version":   {chartOf("app", "0.3.0").and(holding("1.0", "2.0")), releases("0.3.0")},
		"a link within the history":     {holding("1.0").and(files{"2.0/cm.yaml": "-> ../1.0/cm.yaml"}), releases("1.0 2.0")},
		"a link out of the source":      {files{"cm.yaml": "-> ../outside.yaml", "../outside.yaml": cm}, failure("cm.yaml", "escapes")},
		"a release linked from outside": {holding("1.0", "../outside").and(files{"2.0": "-> ../outside"}), failure("release 2.0", "escapes")},
		"no objects":                    {files{"values.yaml": "a: 1"}, failure("src: holds no Kubernetes objects")},
		"an empty release":              {holding("2.0").and(files{"1.0/README.md": "x"}), failure("release 1.0", "no Kubernetes objects", "--skip 1.0")},
		"a folder of charts":            {chartOf("app", "1.0.0").under("app"), failure("not plain manifests", "(app)")},
		"a broken release": {
			holding("1.0", "3.0").and(files{"2.0/sub/cm.yaml": cm + "data: [\n"}),
			releases("1.0 3.0").noting("cannot be installed: 2.0. In 2.0: sub/cm.yaml:6: invalid YAML"),
		},
	} {
		t.Run(name, func(t *testing.T) { from(test.files.under("src").write(t)+"/src").expect(t, test.want) })
	}
}

func TestChoosingReleases(t *testing.T) {
	dir := holding("1.1", "2.0", "3.0").and(files{"1.0/cm.yaml": "kind: [broken"}).write(t)
	for name, test := range map[string]struct {
		options source.Options
		want    outcome
	}{
		"what is skipped is not read":  {source.Options{Skip: []string{"1.0", "v2.0.0"}}, releases("1.1 3.0")},
		"since a release":              {source.Options{Since: "1.1"}, releases("1.1 2.0 3.0")},
		"since a patch of a release":   {source.Options{Since: "2.0.7"}, releases("2.0 3.0")},
		"since a version between two":  {source.Options{Since: "1.5"}, releases("2.0 3.0")},
		"until the target":             {source.Options{Since: "1.1", Until: "2.0"}, releases("1.1 2.0")},
		"since after every release":    {source.Options{Since: "9"}, failure("after every release")},
		"since no version":             {source.Options{Since: "old"}, failure("not a version")},
		"skip no release":              {source.Options{Skip: []string{"7.0"}}, failure("--skip 7.0 names no release")},
		"nothing left":                 {source.Options{Since: "3.0", Skip: []string{"3.0"}}, failure("leave no release")},
		"refs mean nothing out of git": {source.Options{Refs: []string{"v*"}}, failure("--refs needs")},
	} {
		t.Run(name, func(t *testing.T) { from(dir).with(test.options).expect(t, test.want) })
	}
}

func TestSeveralSources(t *testing.T) {
	t.Chdir(holding("old/deploy", "new/deploy", "a/1.0", "b/1.0", "b/0.9", "before", "after").write(t))
	from("before", "after").expect(t, releases("before after"))
	from("old/deploy", "new/deploy").expect(t, releases("old/deploy new/deploy"))
	from("after", "b").expect(t, releases("0.9 1.0 after"))
	from("a", "b").expect(t, failure("release 1.0 is in both"))
	from("a", "absent/folder").expect(t, failure("absent/folder: no such file"))
}

func TestSourcesOfOneNameGoByTheVersionInTheirPath(t *testing.T) {
	t.Chdir(holding("1.10/deploy", "1.9/deploy", "fork/1.9/deploy").write(t))
	from("1.10/deploy", "1.9/deploy").expect(t, releases("1.9 1.10"))
	from("1.10/deploy/cm.yaml", "1.9/deploy/cm.yaml").expect(t, releases("1.9 1.10"))
	from("1.9/deploy", "fork/1.9/deploy").expect(t, releases("1.9/deploy fork/1.9/deploy"))
}

func TestAPlaceholderGivesWayToTheVersionInThePath(t *testing.T) {
	t.Chdir(chartOf("app", "0.3.0").under("1.9/app").and(chartOf("app", "0.0.0").under("1.10/app")).write(t))
	from("1.9/app", "1.10/app").expect(t, releases("1.9 1.10"))
}

func TestPathInsideEachRelease(t *testing.T) {
	dir := holding("1.0/k8s", "1.0/test", "2.0/deploy", "2.0/test").write(t)
	h := from(dir).with(source.Options{Paths: []string{"deploy", "k8s"}}).expect(t, releases("1.0 2.0"))
	if old := h.Releases[0]; objects(old) != "ConfigMap cm0" || old.Dir != filepath.Join(dir, "1.0", "k8s") {
		t.Errorf("1.0 is %s in %s", objects(old), old.Dir)
	}
	from(dir).with(source.Options{Paths: []string{"deploy"}}).expect(t, failure("release 1.0", "it has no deploy"))
	from(dir).with(source.Options{Paths: []string{"../up"}}).expect(t, failure("--path ../up"))
}

func TestFormatsMayDifferBetweenReleases(t *testing.T) {
	h := from(holding("1.0.0").and(chartOf("app", "2.0.0").under("2.0.0")).write(t)).mustOpen(t)
	if h.Releases[0].Format != history.Plain || h.Releases[1].Format != history.Chart {
		t.Errorf("formats = %s, %s", h.Releases[0].Format, h.Releases[1].Format)
	}
}

func TestOpenRelease(t *testing.T) {
	r := newRepository(t).commit(holding("deploy", "all/1.0", "all/2.0"))
	if release, err := source.OpenRelease(t.Context(), r.path("deploy"), source.Options{}); err != nil || release.WorkingTree || release.Dir != r.path("deploy") {
		t.Errorf("in a repository with no tags: %+v, %v", release, err)
	}
	if _, err := source.OpenRelease(t.Context(), r.path("all"), source.Options{}); err == nil {
		t.Error("a history was taken for one release")
	}
	if release, err := source.OpenRelease(t.Context(), r.path("all"), source.Options{Until: "1.0"}); err != nil || release.Name != "1.0" {
		t.Errorf("one release of a history: %+v, %v", release, err)
	}
}

func TestTooManyReleasesAreRefusedUnread(t *testing.T) {
	all := files{}
	for i := range history.MaxReleases + 1 {
		all[fmt.Sprintf("1.%d.yaml", i)] = "kind: [broken"
	}
	from(files{"all.tgz": all.tgz(t)}.write(t)+"/all.tgz").expect(t, failure("5,000 releases"))
}

func TestInterruptStopsReading(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := source.Open(ctx, []string{holding("1.0", "2.0").write(t)}, source.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}

func TestARenamedChartKeepsOneReleaseName(t *testing.T) {
	named := files{"templates/cm.yaml": configMap("{{ .Release.Name }}")}
	dir := chartOf("old", "1.0.0").and(named).under("1.0.0").and(chartOf("new", "2.0.0").and(named).under("2.0.0")).write(t)
	for _, release := range from(dir).expect(t, releases("1.0.0 2.0.0").noting("named old in 1.0.0")).Releases {
		if got := objects(release); got != "ConfigMap new" {
			t.Errorf("%s has %s", release.Name, got)
		}
	}
}

func TestOnlyALinkToADocumentMayLeadNowhere(t *testing.T) {
	from(holding("1.0").and(files{"1.0/README.md": "-> ../../README.md"}).write(t)).expect(t, releases("1.0"))
	from(holding("1.0").and(files{"1.0/common": "-> ../../common"}).write(t)).expect(t, failure("common", "escapes", "--path"))
}
