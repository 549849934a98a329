package admit

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/report"
)

// outcome is how a result is announced and counted.
type outcome struct {
	word, counted string
	style         report.Style
}

func outcomeOf(r *Result) outcome {
	switch {
	case !r.Allowed, r.Starts == podsecurity.StartsNo && r.StoppedBy != podsecurity.StageKubelet:
		return outcome{"REFUSED", "refused", report.Red}
	case r.Starts == podsecurity.StartsNo:
		return outcome{"WILL NOT START", "will not start", report.Red}
	case r.Starts == podsecurity.StartsUnknown:
		return outcome{"MAY NOT START", "may not start", report.Yellow}
	case r.Bypassed:
		return outcome{"BYPASSED", "not checked by any SCC", report.Yellow}
	}
	return outcome{"ADMITTED", "admitted", report.Green}
}

type textReport struct{ *report.Page }

// WriteText renders a report for a terminal.
func WriteText(w io.Writer, r *Report, options report.Options) error {
	t := textReport{report.NewPage(w, options)}
	for i := range r.Results {
		t.result(&r.Results[i])
		t.Line()
	}
	t.values(r.Results)
	for _, notice := range r.Notices {
		t.Wrap("Notice: ", report.Plain, notice)
	}
	t.Wrap("", report.Bold, summary(r))
	t.Unread(r.Unread)
	return t.Flush()
}

// values prints the flags once, and on one line, so that they can be copied.
func (t textReport) values(results []Result) {
	var flags string
	helped, left := 0, 0
	for i := range results {
		if s := &results[i].Suggestion; s.Flags != "" {
			flags, helped = s.Flags, helped+1
		} else if s.NoValues != "" && outcomeOf(&results[i]).style == report.Red {
			left++
		}
	}
	switch {
	case helped == 0 && left == 0:
		return
	case helped == 0:
		t.Wrap("", report.Bold, "No values make the chart pass.")
	case left == 0:
		t.Wrap("", report.Bold, "The chart passes with these values, which were tried:")
	default:
		t.Wrap("", report.Bold, fmt.Sprintf("No values make the whole chart pass. These were tried, and mend %d of the %d workloads:", helped, helped+left))
	}
	if helped > 0 {
		t.Line("  ", t.Paint(report.Green, flags))
	}
	t.Line()
}

func summary(r *Report) string {
	text := "OpenShift " + r.OpenShift
	if r.BornIn != "" {
		text += ", born in " + r.BornIn
	}
	text += ": " + report.Count(len(r.Results), "workload")
	var order []string
	counts := map[string]int{}
	for i := range r.Results {
		counted := outcomeOf(&r.Results[i]).counted
		counts[counted]++
		if counts[counted] == 1 {
			order = append(order, counted)
		}
	}
	slices.Sort(order)
	for _, counted := range order {
		text += fmt.Sprintf(", %d %s", counts[counted], counted)
	}
	return text + "."
}

func (t textReport) field(label string, style report.Style, text string) {
	t.Wrap(fmt.Sprintf("  %-9s", label), style, text)
}

func (t textReport) result(r *Result) {
	o := outcomeOf(r)
	t.Line(t.Paint(o.style, o.word), "  ", t.Paint(report.Bold, r.title()), "  ", t.Paint(report.Dim, r.Position.String()))
	switch {
	case !r.Allowed:
		t.refusal(r)
	case r.Bypassed && runlevel.ByName(r.Namespace):
		t.field("scc", report.Plain, "none: OpenShift skips SCC admission in namespace "+r.Namespace+", so nothing is checked or filled in")
	case r.Bypassed:
		t.field("scc", report.Plain, "none: the namespace's "+runlevel.Label+" label skips SCC admission, so nothing is checked or filled in")
	case r.SCC == "":
		t.field("scc", report.Plain, "none: SCC admission does not check Windows pods")
	default:
		t.admission(r)
	}
	t.laterStages(r)
	for _, u := range r.Unknown {
		t.field("unknown", report.Plain, u.What+": "+u.Why)
	}
	if slices.ContainsFunc(r.Kubelet, func(f KubeletFault) bool { return !f.Certain }) {
		t.field("", report.Dim, "Give it with --image-user IMAGE=USER, or pass --inspect-images.")
	}
	if r.Suggestion.NoValues != "" {
		t.field("values", report.Plain, r.Suggestion.NoValues)
	}
	for i := range r.Suggestion.Remedies {
		label := "fix"
		if i > 0 {
			label = "or"
		}
		t.remedy(label, &r.Suggestion.Remedies[i])
	}
}

func (t textReport) admission(r *Result) {
	t.field("scc", report.Plain, r.SCC+", for service account "+r.ServiceAccount)
	t.field("why", report.Plain, r.Choice.Why)
	var places []string
	fills := map[string][]string{}
	for _, f := range r.Filled {
		// The annotation says nothing more where the field is written too.
		if f.Field == scc.FieldSeccompAnnotation && slices.ContainsFunc(r.Filled, func(f Fill) bool { return f.Field == scc.FieldSeccompProfile }) {
			continue
		}
		place := placeName(f.Container)
		if fills[place] == nil {
			places = append(places, place)
		}
		fills[place] = append(fills[place], string(f.Field)+"="+finding.Text(f.Value))
	}
	label := "filled"
	for _, place := range places {
		t.field(label, report.Plain, place+": "+strings.Join(fills[place], " "))
		label = ""
	}
	if len(places) == 0 {
		t.field(label, report.Plain, "nothing")
	}
}

func placeName(container string) string {
	if container == "" {
		return "pod"
	}
	return "container " + container
}

func (t textReport) refusal(r *Result) {
	rows := [][]string{{"SCC", "FIELD", "CONTAINER", "VALUE", "LINE", "PROBLEM"}}
	var unusable []string
	for _, c := range r.Candidates {
		if !c.Usable {
			unusable = append(unusable, c.Name)
		}
		for _, f := range c.Errors {
			rows = append(rows, []string{c.Name, string(f.Field), cmp.Or(f.Container, "-"), cmp.Or(f.Value, "unset"), near(r, f.Position), f.Detail})
		}
	}
	switch {
	case len(rows) > 1:
		t.field("scc", report.Plain, "none of those that service account "+r.ServiceAccount+" may use admits the pod:")
		t.Line()
		t.Table("  ", rows)
		t.Line()
	case len(unusable) == 1 && len(r.Candidates) == 1:
		t.field("scc", report.Plain, "service account "+r.ServiceAccount+" may not use "+unusable[0]+", the only candidate")
	default:
		t.field("scc", report.Plain, r.Why)
	}
	if r.RangeIncomplete {
		t.field("fix", report.Green, "a cluster does not complete a Namespace that brings its own UID range; 'vestige allocate --write' does")
	}
	if r.AssumedRange != "" && slices.ContainsFunc(rows, func(row []string) bool { return row[1] == string(scc.FieldRunAsUser) }) {
		t.field("range", report.Dim, r.AssumedRange+" stands in for the UIDs that a cluster would give namespace "+r.Namespace)
	}
}

// near shortens a position by the folder of the workload's file, which the heading shows.
func near(r *Result, at object.Position) string {
	if relative, err := filepath.Rel(filepath.Dir(r.File), at.File); err == nil {
		at.File = filepath.ToSlash(relative)
	}
	return at.String()
}

func (t textReport) laterStages(r *Result) {
	toldByKubelet := r.StoppedBy == podsecurity.StageKubelet && len(r.Kubelet) > 0
	if r.Allowed && r.StoppedBy != "" && !toldByKubelet {
		t.field("stopped", report.Plain, r.Why)
	} else if warn := r.PodSecurity.Warn; warn != nil && !warn.Allowed {
		reasons := make([]string, len(warn.Violations))
		for i, violation := range warn.Violations {
			reasons[i], _, _ = strings.Cut(violation, " (")
		}
		t.field("warning", report.Plain, fmt.Sprintf("Pod Security would warn at level %s: %s", warn.Level, strings.Join(reasons, ", ")))
	}
	for _, f := range r.Kubelet {
		message := f.Message
		if !f.Certain {
			message = "if the image runs as root: " + message
		}
		t.field("kubelet", report.Plain, fmt.Sprintf("%s (container %s, %s)", message, f.Container, near(r, f.Position)))
	}
}

func (t textReport) remedy(label string, r *Remedy) {
	const indent = "             "
	then := "the pod starts"
	if r.SCC != "" && r.Grant == nil {
		then += " under " + r.SCC
	}
	if r.Starts != podsecurity.StartsYes {
		then += " if its image's user is a number above 0"
	}
	summary := r.Summary
	if r.ByValues {
		summary = "set the values below"
	}
	t.field(label, report.Green, summary+"; then "+then)
	for i := range r.Edits {
		edit := &r.Edits[i]
		t.Line(indent, t.Paint(report.Dim, edit.Position.String()), "  ", t.Paint(report.Plain, edit.describe(edit.Path.String())))
	}
	if r.Grant != nil {
		for line := range strings.SplitSeq(strings.TrimSuffix(r.Grant.Manifest, "\n"), "\n") {
			t.Line(indent, t.Paint(report.Plain, line))
		}
	}
}
