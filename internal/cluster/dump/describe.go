package dump

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// description is the output of `describe` for one object, or one line of it with those indented below.
type description struct {
	raw          string
	indent, line int
	children     []*description
}

var (
	nameLine = regexp.MustCompile(`^Name:\s+[a-z0-9][-\w.:]*$`)
	// Labels are printed as key=value, and annotations as key: value, or long ago like labels.
	pairLine = regexp.MustCompile(`^([\w./-]+)(?:=|: *)(.*)$`)
)

func beginsDescription(line string) bool { return nameLine.MatchString(line) }

// maxDepth is deeper than anything that is read. It bounds the work for each line.
const maxDepth = 8

func (d *description) add(raw string, indent, line int) {
	for range maxDepth {
		if len(d.children) == 0 || d.children[len(d.children)-1].indent >= indent {
			break
		}
		d = d.children[len(d.children)-1]
	}
	d.children = append(d.children, &description{raw: raw, indent: indent, line: line})
}

// field returns the first line below d that has the key, or an empty one.
func (d *description) field(key string) *description {
	if i := slices.IndexFunc(d.children, func(c *description) bool { return strings.HasPrefix(c.raw, key+":") }); i >= 0 {
		return d.children[i]
	}
	return &description{}
}

func (d *description) has(key string) bool { return d.field(key).raw != "" }

func (d *description) value() string {
	_, value, _ := strings.Cut(d.raw, ":")
	return strings.TrimSpace(value)
}

func (d *description) text(key string) string { return d.field(key).value() }

// pairs reads labels or annotations. Those with long values, which stand on lines of their own, are left empty.
func (d *description) pairs(key string) map[string]any {
	field, pairs := d.field(key), map[string]any{}
	lines := []string{field.value()}
	for _, child := range field.children {
		lines = append(lines, child.raw)
	}
	for _, line := range lines {
		if match := pairLine.FindStringSubmatch(line); match != nil {
			pairs[match[1]] = match[2]
		}
	}
	return pairs
}

// events returns the rows of the table under Events, with their lines.
func (d *description) events() (rows []row, lines []int) {
	var t *table
	for _, child := range d.field("Events").children {
		if t == nil {
			t = tableOf(child.raw)
		} else if r := t.cells(child.raw); t.kind == "Event" && t.fits(r) {
			rows, lines = append(rows, r), append(lines, child.line)
		}
	}
	return rows, lines
}

// kind tells by the fields that describe prints for each, since it names no built-in kind.
func (d *description) kind(events []row) string {
	switch status := d.text("Status"); {
	case d.has("Kind"):
		return d.text("Kind")
	case d.has("Namespace") && (d.has("Containers") || d.has("Node")):
		return "Pod"
	case !d.has("Namespace") && (status == "Active" || status == "Terminating"):
		return "Namespace"
	case d.has("StrategyType"):
		return "Deployment"
	}
	for _, event := range events {
		if kind := controlledKind(event["SOURCE"]); kind != "" {
			return kind
		}
	}
	return ""
}

// addDescription reports whether a rule reads anything of it.
func (e *excerpts) addDescription(d *description, namespace string) bool {
	events, lines := d.events()
	kind, name := d.kind(events), d.text("Name")
	for i, event := range events {
		event["KIND"], event["NAME"], event["NAMESPACE"] = kind, name, namespace
		e.addEvent(event, namespace, lines[i])
	}
	e.continued = nil
	switch kind {
	case "Pod":
		d.fillPod(e.add(kind, namespace, name, d.line))
	case "Namespace":
		o := e.add(kind, "", name, d.line)
		d.fillMetadata(o)
		o["status"] = map[string]any{"phase": d.text("Status")}
	case "ClusterOperator":
		e.add(kind, "", name, d.line)["status"] = map[string]any{"conditions": d.field("Status").conditions()}
	case "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job":
		// A pod that runs shows that an event is of the past.
		running, _, _ := strings.Cut(d.text("Pods Status")+d.text("Pods Statuses"), " ")
		ready, _ := strconv.ParseInt(running, 10, 64)
		e.add(kind, namespace, name, d.line)["status"] = map[string]any{"readyReplicas": ready}
	default:
		return false
	}
	return true
}

func (d *description) fillMetadata(o object.Object) {
	metadata := o.Map("metadata")
	metadata["labels"], metadata["annotations"] = d.pairs("Labels"), d.pairs("Annotations")
	if status := d.text("Status"); strings.HasPrefix(status, "Terminating") {
		metadata["deletionTimestamp"] = status
	}
	if d.has("Controlled By") {
		owner := reference(d.text("Controlled By"))
		owner["controller"] = true
		metadata["ownerReferences"] = []any{owner}
	}
}

func (d *description) fillPod(pod object.Object) {
	d.fillMetadata(pod)
	status := map[string]any{"phase": d.text("Status")}
	var containers []any
	for heading, list := range map[string]string{"Containers": "containerStatuses", "Init Containers": "initContainerStatuses"} {
		var statuses []any
		for _, container := range d.field(heading).children {
			name, state := strings.TrimSuffix(container.raw, ":"), container.field("State")
			details := map[string]any{"reason": state.text("Reason")}
			// Any other message is the container's own output.
			if state.value() == "Waiting" {
				details["message"] = state.text("Message")
			}
			statuses = append(statuses, map[string]any{"name": name, "state": map[string]any{strings.ToLower(state.value()): details}})
			if heading == "Containers" {
				containers = append(containers, map[string]any{"name": name, "image": container.text("Image")})
			}
		}
		status[list] = statuses
	}
	pod["status"] = status
	// Without its annotations, a description that was cut down does not show whether the pod has an SCC.
	if d.has("Annotations") && len(containers) > 0 {
		pod["spec"] = map[string]any{"containers": containers}
	}
}

// conditions reads those of a custom resource, whose items run together, each with its keys in order.
func (d *description) conditions() (conditions []any) {
	condition := map[string]any{}
	for _, line := range d.field("Conditions").children {
		switch key, _, _ := strings.Cut(line.raw, ":"); key {
		case "Last Transition Time":
			condition["lastTransitionTime"] = line.value()
		case "Message", "Reason", "Status":
			condition[strings.ToLower(key)] = line.value()
		case "Type":
			condition["type"] = line.value()
			conditions, condition = append(conditions, condition), map[string]any{}
		}
	}
	return conditions
}
