package dump

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// excerpts are the objects that tables and descriptions stand for, with the fields that those show.
type excerpts struct {
	list []located
	// continued takes the further lines of the last row's message.
	continued map[string]any
}

var (
	seenCell       = regexp.MustCompile(`^(\S+) \(x(\d+) over (\S+)\)$`)
	ageCell        = regexp.MustCompile(`^(\d{1,6})([smhdy])(?:(\d{1,6})([smhd]))?$`)
	namedNamespace = regexp.MustCompile(`namespace "([-a-z0-9]+)"`)
	refusedPod     = regexp.MustCompile(`pods "([-a-z0-9.]+)-\d*" is forbidden`)
)

// apiVersions holds the kinds that rules look for in events and owners.
var apiVersions = map[string]string{
	"Pod": "v1", "Namespace": "v1", "ReplicationController": "v1", "Job": "batch/v1", "CronJob": "batch/v1",
	"ReplicaSet": "apps/v1", "Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1",
	"Event": "v1", "ClusterOperator": "config.openshift.io/v1",
}

// reference reads KIND[.GROUP]/NAME, with the kind in any case.
func reference(text string) map[string]any {
	kind, name, _ := strings.Cut(text, "/")
	kind, _, _ = strings.Cut(kind, ".")
	for known, apiVersion := range apiVersions {
		if strings.EqualFold(known, kind) {
			return map[string]any{"apiVersion": apiVersion, "kind": known, "name": name}
		}
	}
	return map[string]any{"kind": kind, "name": name}
}

// controlledKind returns the kind that an event's source controls, such as replicaset-controller's; "" if it is no workload.
func controlledKind(source string) string {
	name, isController := strings.CutSuffix(source, "-controller")
	for _, kind := range [...]string{"ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController"} {
		if isController && strings.EqualFold(name, strings.TrimSuffix(kind, "Controller")) {
			return kind
		}
	}
	return ""
}

func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

func isTime(text string) bool {
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}

// parseAge returns the bounds, in seconds, of an age that kubectl has rounded down, such as 3d2h.
func parseAge(text string) (atLeast, atMost int64, ok bool) {
	match := ageCell.FindStringSubmatch(text)
	if match == nil {
		return 0, 0, false
	}
	units := map[string]int64{"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
	large, _ := strconv.ParseInt(match[1], 10, 64)
	small, _ := strconv.ParseInt(match[3], 10, 64)
	atLeast = large*units[match[2]] + small*units[match[4]]
	// Under ten minutes kubectl prints the seconds, unless they are zero.
	if atLeast < 600 {
		return atLeast, atLeast, true
	}
	return atLeast, atLeast + units[cmp.Or(match[4], match[2])], true
}

func (e *excerpts) add(kind, namespace, name string, line int) object.Object {
	metadata := map[string]any{"name": name, snapshot.Excerpt: true}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	o := object.Object{"apiVersion": apiVersions[kind], "kind": kind, "metadata": metadata}
	e.list = append(e.list, located{o, line})
	return o
}

// addRow reports whether the line is a row of the table, the rest of one, or a mark for rows left out.
func (e *excerpts) addRow(t *table, text, namespace string, line int) bool {
	if t.kind == "" || strings.Trim(text, "-. \t…[]<>") == "" {
		return true
	}
	r := t.cells(text)
	if !t.fits(r) {
		// A message may have several lines, and a row that is out of place has a type.
		continues := t.kind != "Pod" && e.continued != nil && !strings.Contains(text, " Warning ")
		if continues {
			e.continued["message"] = fmt.Sprint(e.continued["message"], " ", text)
		}
		return continues
	}
	namespace, e.continued = cmp.Or(r["NAMESPACE"], namespace), nil
	name := r["NAME"][strings.LastIndex(r["NAME"], "/")+1:]
	switch t.kind {
	case "Event":
		e.addEvent(r, namespace, line)
	case "Pod":
		showStatus(e.add("Pod", namespace, name, line), r)
	default:
		available, degraded := map[string]any{"type": "Available", "status": r["AVAILABLE"]}, map[string]any{"type": "Degraded", "status": r["DEGRADED"]}
		// The table shows the message of the worst condition.
		e.continued = available
		if r["AVAILABLE"] != "False" {
			e.continued = degraded
		}
		e.continued["message"] = r["MESSAGE"]
		e.add(t.kind, "", name, line)["status"] = map[string]any{"conditions": []any{available, degraded}}
	}
	return true
}

// showStatus undoes what kubectl makes of a pod's phase and containers for the STATUS column.
func showStatus(pod object.Object, r row) {
	reason, inInit := strings.CutPrefix(cmp.Or(r["REASON"], r["STATUS"]), "Init:")
	status := map[string]any{"phase": "Pending"}
	pod["status"] = status
	switch reason {
	case "Running", "Pending", "Succeeded", "Failed", "Unknown":
		status["phase"] = reason
	case "Completed":
		status["phase"] = "Succeeded"
	case "Evicted", "Terminating", "ContainerStatusUnknown":
		status["phase"] = "Failed"
	default:
		state := "waiting"
		if reason == "Error" || reason == "OOMKilled" {
			state = "terminated"
		}
		list := "containerStatuses"
		if inInit {
			list = "initContainerStatuses"
		}
		status[list] = []any{map[string]any{"state": map[string]any{state: map[string]any{"reason": reason, "message": r["MESSAGE"]}}}}
	}
}

func (e *excerpts) addEvent(r row, namespace string, line int) {
	message := r["MESSAGE"]
	if match := namedNamespace.FindStringSubmatch(message); match != nil && r["NAMESPACE"] == "" && refusedPod.MatchString(message) {
		namespace = match[1]
	}
	about := reference(r["OBJECT"])
	switch match := refusedPod.FindStringSubmatch(message); {
	case strings.Contains(r["OBJECT"], "/"):
	case r["KIND"] != "":
		about = reference(r["KIND"] + "/" + cmp.Or(r["OBJECT"], r["NAME"]))
	case match != nil:
		// A controller names its pods after itself.
		about = reference(controlledKind(r["SOURCE"]) + "/" + match[1])
	}
	about["namespace"] = namespace
	// Rows have no names, and the same row pasted twice is one event.
	event := e.add("Event", namespace, fmt.Sprintf("%x", sha256.Sum256([]byte(finding.Text(map[string]string(r))))), line)
	event["involvedObject"], event["message"], event["reason"] = about, message, r["REASON"]
	if r["REASON"] == "" && refusedPod.MatchString(message) {
		event["reason"] = snapshot.FailedCreate
	}
	e.continued = event

	first, last, count := r["FIRST"], r["LAST"], r["COUNT"]
	if match := seenCell.FindStringSubmatch(last); match != nil {
		last, count, first = match[1], match[2], match[3]
	}
	first, last = cmp.Or(first, last), cmp.Or(last, first)
	event["count"], _ = strconv.ParseInt(count, 10, 64)
	if isTime(first) && isTime(last) {
		event["firstTimestamp"], event["lastTimestamp"] = first, last
	}
	began, _, hasFirst := parseAge(first)
	if _, ended, hasLast := parseAge(last); hasFirst && hasLast {
		event[snapshot.FirstAge], event[snapshot.LastAge] = began, ended
	}
}

// addStopped adds the pods and controllers that only events show, where those tell of a refusal and nothing of its end.
func (e *excerpts) addStopped() {
	// A table of one namespace need not name it, so objects go by kind and name.
	shown := map[[2]string]bool{}
	about := func(event object.Object) [2]string {
		return [2]string{event.Text("involvedObject", "kind"), event.Text("involvedObject", "name")}
	}
	for _, item := range e.list {
		o := item.object
		shown[[2]string{o.Kind(), o.Name()}] = true
		if reason := o.Text("reason"); reason == "SuccessfulCreate" || reason == "Started" {
			shown[about(o)] = true
		}
		if i := strings.LastIndex(o.Name(), "-"); o.Kind() == "Pod" && i > 0 {
			shown[[2]string{"Pod of", o.Name()[:i]}] = true
		}
	}
	for _, item := range e.list {
		event, key := item.object, about(item.object)
		kind, name, message := key[0], key[1], event.Text("message")
		switch {
		case shown[key] || apiVersions[kind] == "" || !isName(name):
		case kind == "Pod" && strings.HasPrefix(message, "Error: container") && (strings.Contains(message, "runAsNonRoot") || strings.Contains(message, "non-root")):
			showStatus(e.add(kind, event.Namespace(), name, item.line), row{"STATUS": "CreateContainerConfigError"})
			shown[key] = true
		case event.Text("reason") == snapshot.FailedCreate && !shown[[2]string{"Pod of", name}] && !strings.Contains(message, "unable to find annotation"):
			e.add(kind, event.Namespace(), name, item.line)
			shown[key] = true
		}
	}
}

// objects ends the collecting. A waiting container gets the kubelet's message, which only its pod's events show.
func (e *excerpts) objects() []located {
	e.addStopped()
	failures := map[object.ID]string{}
	for _, item := range e.list {
		if message, isError := strings.CutPrefix(item.object.Text("message"), "Error: "); isError && item.object.Text("reason") == "Failed" {
			failures[snapshot.Referent(item.object.Map("involvedObject"), item.object.Namespace())] = message
		}
	}
	for _, item := range e.list {
		pod := item.object
		for _, container := range slices.Concat(pod.Items("status", "initContainerStatuses"), pod.Items("status", "containerStatuses")) {
			if waiting := container.Map("state", "waiting"); strings.HasPrefix(waiting.Text("reason"), "CreateContainer") && waiting.Text("message") == "" {
				// A table of one namespace need not name it.
				waiting["message"] = cmp.Or(failures[pod.ID()], failures[object.ID{Kind: "Pod", Name: pod.Name()}])
			}
		}
	}
	return e.list
}
