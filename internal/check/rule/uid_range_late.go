package rule

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// missingAnnotation begins SCC admission's refusal of a pod in a namespace with no range.
const missingAnnotation = "unable to find annotation "

// briefDelay is about what a controller's first retries take anyway.
const briefDelay = 30 * time.Second

func uidRangeLate() Rule {
	const event = `apiVersion: v1
kind: Event
metadata: {name: web.1, namespace: shop}
involvedObject: {apiVersion: apps/v1, kind: ReplicaSet, namespace: shop, name: web-5d9c}
reason: FailedCreate
count: 14
firstTimestamp: "2023-05-02T09:00:05Z"
lastTimestamp: "2023-05-02T09:02:49Z"
message: 'Error creating: pods "web-5d9c-" is forbidden: `
	return Rule{
		ID: UIDRangeLate, Title: "Pods were refused until the namespace got its UID range", Severity: finding.Medium, Scope: RealOnly,
		Why: "OpenShift gives a namespace its range some time after it is created. Pods are refused until then, and their " +
			"controllers back off for longer still. The value is the delay in seconds; under 30 the finding is low.",
		Fix:     "Give the namespaces their ranges before the next install: vestige allocate --from-audit REPORT.json, with a report saved by -o json.",
		Passing: event + "exceeded quota: pods'\n",
		Failing: event + "error fetching namespace \"shop\": unable to find annotation openshift.io/sa.scc.uid-range'\n",
		Check:   checkRangeLate,
	}
}

// refusals are the pods that one namespace refused for want of a range.
type refusals struct {
	first, last time.Time
	// firstAge and lastAge are in seconds, for events that were pasted without their times.
	firstAge, lastAge int64
	count             int64
	controllers       []object.ID
}

func refusalsForRanges(c *Cluster) map[string]*refusals {
	byNamespace := map[string]*refusals{}
	for _, id := range c.OfKind("", "Event") {
		event := c.Objects[id]
		if !strings.Contains(event.Text("message"), missingAnnotation+"openshift.io/sa.scc.") {
			continue
		}
		namespace := cmp.Or(event.Text("involvedObject", "namespace"), id.Namespace)
		first, last := eventTimes(event)
		r := byNamespace[namespace]
		if r == nil {
			r = &refusals{first: first, last: last, lastAge: math.MaxInt32}
			byNamespace[namespace] = r
		}
		if r.first.IsZero() || !first.IsZero() && first.Before(r.first) {
			r.first = first
		}
		if last.After(r.last) {
			r.last = last
		}
		if firstAge, ok := event.Get(snapshot.FirstAge).(int64); ok {
			lastAge, _ := event.Get(snapshot.LastAge).(int64)
			r.firstAge, r.lastAge = max(r.firstAge, firstAge), min(r.lastAge, lastAge)
		}
		count, _ := cmp.Or(event.Get("series", "count"), event.Get("count")).(int64)
		r.count += max(count, 1)
		if about := snapshot.Referent(event.Map("involvedObject"), namespace); !slices.Contains(r.controllers, about) {
			r.controllers = append(r.controllers, about)
		}
	}
	return byNamespace
}

func parseTime(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}

func eventTimes(event object.Object) (first, last time.Time) {
	start := cmp.Or(event.Text("firstTimestamp"), event.Text("eventTime"), event.Text("lastTimestamp"), event.Text("metadata", "creationTimestamp"))
	return parseTime(start), parseTime(cmp.Or(event.Text("series", "lastObservedTime"), event.Text("lastTimestamp"), start))
}

func checkRangeLate(c *Cluster) []Hit {
	allocated := map[string]time.Time{}
	for _, id := range c.OfKind("", "Event") {
		if event := c.Objects[id]; event.Text("reason") == snapshot.RangesCreated {
			allocated[allocatedNamespace(event)], _ = eventTimes(event)
		}
	}
	var hits []Hit
	byNamespace := refusalsForRanges(c)
	for _, name := range slices.Sorted(maps.Keys(byNamespace)) {
		r, end := byNamespace[name], byNamespace[name].last
		if allocated[name].After(end) && !r.first.IsZero() {
			end = allocated[name]
		}
		delay := max(end.Sub(r.first).Round(time.Second), time.Duration(r.firstAge-r.lastAge)*time.Second)
		hit := Hit{
			Subject: object.NamespaceID(name), Path: annotationPath(uidrange.UIDRangeAnnotation), Value: int64(delay.Seconds()),
			Certain: true, Involves: r.controllers, Message: r.describe(delay),
		}
		if created := parseTime(c.Objects[hit.Subject].Text("metadata", "creationTimestamp")); !created.IsZero() && allocated[name].After(created) {
			hit.Message += fmt.Sprintf("; the range came %s after the namespace", allocated[name].Sub(created).Round(time.Second))
		}
		if delay < briefDelay {
			hit.Severity = finding.Low
		}
		hits = append(hits, hit)
	}
	return hits
}

// allocatedNamespace reads both forms of the allocator's event: one on the
// namespace, and a later one on the allocator's own pod that names it.
func allocatedNamespace(event object.Object) string {
	if rest, named := strings.CutPrefix(event.Text("message"), "created SCC ranges for "); named {
		return strings.TrimSuffix(rest, " namespace")
	}
	return event.Text("involvedObject", "name")
}

func (r *refusals) describe(delay time.Duration) string {
	var names []string
	for _, id := range r.controllers {
		names = append(names, strings.TrimSpace(id.Kind+" "+id.Name))
	}
	times := fmt.Sprintf("%d times", r.count)
	if r.count == 1 {
		times = "once"
	}
	text := fmt.Sprintf("pods of %s were refused %s for want of a UID range", words.List(names, fewNames), times)
	if delay > 0 {
		text += fmt.Sprintf(", a delay of at least %s", delay)
	}
	if delay > 0 && !r.first.IsZero() {
		text += " from " + r.first.UTC().Format(time.RFC3339)
	}
	return text
}
