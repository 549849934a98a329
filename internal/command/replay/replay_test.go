package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/command/replay"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv/helmtest"
)

const releases = `
-- 1,2/templates/old.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: always, annotations: {helm.sh/resource-policy: keep}}}
{{- if .Values.cache }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: cache, annotations: {helm.sh/resource-policy: keep}}}
{{- end }}
-- 1/values.schema.json --
{"properties": {"novel": false}}
-- 3/templates/new.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}
{{- if .Values.broken }}{{ fail "unsupported" }}{{ end }}
`

const configurations = `-- 3/ci/broken-values.yaml --
broken: true
-- 3/ci/cache-values.yaml --
cache: true
-- 3/ci/novel-values.yaml --
{cache: true, novel: true}
`

func report(t *testing.T, text string) (*finding.Report, error) {
	t.Helper()
	return replay.Run(t.Context(), helmtest.Parse(t, t.Name(), text).Engine(t).Scenario(), replay.Options{CIValues: true})
}

func TestEachFileAddsItsFindings(t *testing.T) {
	merged, err := report(t, releases+configurations)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range merged.Findings {
		got = append(got, fmt.Sprint(f.Name, f.ValuesFiles, merged.Objects[f.Upgraded] != nil))
	}
	for _, u := range merged.Unknown {
		got = append(got, u.What)
	}
	for _, u := range merged.Unread {
		got = append(got, "unread: "+u.What)
	}
	want := []string{
		"always[] true", "cache[ci/cache-values.yaml ci/novel-values.yaml] true",
		"releases 1 with ci/novel-values.yaml", "unread: upgrades with ci/broken-values.yaml",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNothingToAdd(t *testing.T) {
	if merged, err := report(t, releases); err != nil || !strings.Contains(fmt.Sprint(merged.Notices), "has no ci/*-values.yaml") {
		t.Errorf("a chart with no files gives %v, %v", merged, err)
	}
	if _, err := report(t, "\n-- 1,2/a.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"); err == nil || !strings.Contains(err.Error(), "not a Helm chart") {
		t.Errorf("plain manifests give %v", err)
	}
}
