package verify

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/testenv/helmtest"
)

// Release 2 adds a key, a claim and a Job with another image, and release 3 takes back the first two.
const detour = `
-- 1,3/templates/settings.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {version: "{{ .Chart.Version }}"}}
-- 2/templates/settings.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {debug: x}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
-- 1/templates/job.yaml --
{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}}}
-- 2,3/templates/job.yaml --
{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: b}]}}}}
`

func TestFailuresAndRollbacksAreRun(t *testing.T) {
	rollback := func(s *scenario.Scenario) *scenario.Scenario {
		back, err := s.Rollback()
		if err != nil {
			t.Fatal(err)
		}
		return back
	}
	for _, c := range []struct {
		options, word string
		derive        func(*scenario.Scenario) *scenario.Scenario
		want          int
	}{
		{"appliers: [helm3]", "(failed)", (*scenario.Scenario).Failures, 3},
		{"appliers: [flux]", "(failed)", (*scenario.Scenario).Failures, 2},
		{"appliers: [helm4], to: '2'", "(rollback)", rollback, 3},
		{"appliers: [argocd], prune: true, to: '2'", "(rollback)", rollback, 3},
	} {
		t.Run(c.options, func(t *testing.T) {
			engine, err := replay.New(c.derive(helmtest.Parse(t, "detour", "options: {"+c.options+"}"+detour).Engine(t).Scenario()))
			if err != nil {
				t.Fatal(err)
			}
			findings, onDetour := verified(t, engine, nil), 0
			requireConfirmed(t, findings)
			for _, f := range findings {
				if f.Verified.Confirmed && strings.Contains(strings.Join(f.Via, " "), c.word) {
					onDetour++
				}
			}
			if onDetour < c.want {
				t.Errorf("%d findings on the detour are confirmed, want %d", onDetour, c.want)
			}
		})
	}
}
