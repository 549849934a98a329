package gate

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestCheck(t *testing.T) {
	const (
		job        = "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, "
		deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, generation: 2}, "
		crd        = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, "
		operator   = "{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: a}, status: {versions: [{name: operator, version: '2'}], "
		available  = "{type: Available, status: 'True'}"
	)
	for name, c := range map[string]struct {
		live, manifest string
		want           State
		message        string
	}{
		"a running Job":           {live: job + "status: {active: 1, startTime: '2026-01-01T00:00:00Z'}}", want: Waiting, message: "1 active"},
		"a Job partly done":       {live: job + "spec: {completions: 2}, status: {succeeded: 1}}", want: Waiting},
		"a complete Job":          {live: job + "status: {conditions: [{type: Complete, status: 'True'}]}}"},
		"a failed Job":            {live: job + "status: {conditions: [{type: Failed, status: 'True', reason: DeadlineExceeded}]}}", want: Failed, message: "DeadlineExceeded"},
		"a Job that was cleared":  {manifest: job + "spec: {ttlSecondsAfterFinished: 0}}"},
		"an unobserved rollout":   {live: deployment + "status: {observedGeneration: 1}}", want: Waiting, message: "generation"},
		"a paused Deployment":     {live: deployment + "spec: {paused: true}}"},
		"a new CRD":               {live: crd + "status: {}}", want: Waiting},
		"an established CRD":      {live: crd + "status: {conditions: [{type: Established, status: 'True'}]}}"},
		"an absent operator":      {manifest: operator + "}}", want: Waiting, message: "does not exist"},
		"an unavailable operator": {live: operator + "conditions: [{type: Available, status: 'False', message: no pods}]}}", want: Waiting, message: "no pods"},
		"silence is degraded":     {live: operator + "conditions: [" + available + "]}}", want: Waiting, message: "no Degraded condition"},
		"a healthy operator":      {live: operator + "conditions: [" + available + ", {type: Degraded, status: 'False'}]}}"},
	} {
		manifest := testenv.Object(t, c.manifest+c.live)
		live := manifest
		if c.live == "" {
			live = nil
		}
		if got := Check(live, manifest); !Covers(manifest.ID()) || got.State != c.want || !strings.Contains(got.Message, c.message) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
