package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// Count reads like "1 release" or "3 releases".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// ruleID names what a finding is an instance of.
func ruleID(f *finding.Finding) string { return cmp.Or(f.Rule, string(f.Type)) }

// subject names the object and field.
func subject(f *finding.Finding) string {
	return strings.TrimSpace(f.String() + " " + f.Path.String())
}

// difference says in a phrase how the upgraded cluster differs, with values cut to limit.
func difference(f *finding.Finding, limit int) string {
	if f.Message != "" {
		return f.Message
	}
	value := func(v any) string {
		if f.Redacted {
			return "a secret value"
		}
		return finding.Clip(finding.Text(v), limit)
	}
	switch f.Type {
	case finding.LeftoverField:
		return "keeps " + value(f.Value) + ", which a fresh install lacks"
	case finding.StaleValue:
		switch {
		case f.Redacted:
			return "has another secret value than a fresh install"
		case len(f.Details) >= finding.MaxDetails:
			return "differs from a fresh install in " + Count(len(f.Details), "field") + " or more"
		case len(f.Details) > 0:
			return "differs from a fresh install in " + Count(len(f.Details), "field")
		}
		return "keeps " + value(f.Value) + " where a fresh install has " + value(f.FreshValue)
	case finding.MissingField:
		return "lacks " + value(f.Value) + ", which a fresh install has"
	case finding.MissingObject:
		return "is missing, though a fresh install has it"
	case finding.Orphan:
		return "stays, though a fresh install lacks it"
	case finding.UpgradeBlocked:
		return "blocks the " + f.Hop() + " to " + f.At
	case "install-blocked":
		return "cannot be installed"
	case finding.DataLoss:
		return "is deleted, with its data, by the " + f.Hop() + " to " + f.At
	}
	return f.Cause.Summary
}

func detailText(d finding.Detail, limit int) string {
	value := func(v any) string {
		if v == nil {
			return "unset"
		}
		return finding.Clip(finding.Text(v), limit)
	}
	return fmt.Sprintf("%s is %s, but %s on a fresh install", d.Path, value(d.Value), value(d.FreshValue))
}

// tag gives a finding's ID, and says if it is in doubt.
func tag(f *finding.Finding) string {
	if f.Uncertain {
		return f.Key + " (uncertain)"
	}
	return f.Key
}

// origin introduces a finding's BornIn. What a hop does depends on where it starts, however old the cluster.
func origin(f *finding.Finding) string {
	if f.FromHopRule() {
		return "from"
	}
	return "born in"
}

// affected reads like "born in 1.0 to 1.2", and is "" if the finding names no releases.
func (o *outline) affected(f *finding.Finding) string {
	if len(f.BornIn) == 0 {
		return ""
	}
	return origin(f) + " " + o.releases.Ranges(f.BornIn)
}

func fieldOf(f *finding.Finding) string { return f.Path.String() }

// story is a finding's cause without the applier's behaviour, which its group shares.
func story(f *finding.Finding) string {
	text := f.Cause.Summary
	if text == f.Message {
		text = ""
	}
	text = strings.Replace(text, f.Cause.Why, "", 1)
	if s := f.Cause.LastSet; s != nil && !strings.Contains(text, s.File) {
		text += " Last set in " + s.Release + " (" + s.String() + ")."
	}
	return strings.Join(strings.Fields(text), " ")
}

func cause(f *finding.Finding) string { return strings.TrimSpace(story(f) + " " + f.Cause.Why) }

func writerText(w finding.Writer) string {
	text := w.Manager
	if w.Operation != "" {
		text += " (" + w.Operation + ")"
	}
	if w.Time != "" {
		text += " at " + w.Time
	}
	return text
}

// only gives the route and the appliers that a finding needs, as in "only on a rollback, with helm4"; "" if any will do.
func only(f *finding.Finding) string {
	var phrases []string
	switch f.Detour {
	case finding.Rollback:
		phrases = append(phrases, "on a rollback")
	case finding.FailedUpgrade:
		phrases = append(phrases, "after a failed upgrade")
	}
	if len(f.Appliers) > 0 {
		phrases = append(phrases, "with "+strings.Join(f.Appliers, " or "))
	}
	if len(phrases) == 0 {
		return ""
	}
	return "only " + strings.Join(phrases, ", ")
}

// notes are the sentences about a finding that have no place of their own.
func (o *outline) notes(f *finding.Finding) []string {
	var sentences []string
	if text := only(f); text != "" {
		sentences = append(sentences, "It happens "+text+".")
	}
	if len(f.ValuesFiles) > 0 {
		sentences = append(sentences, "It shows with "+strings.Join(f.ValuesFiles, ", ")+".")
	}
	for _, w := range f.WrittenBy {
		sentences = append(sentences, "Written by "+writerText(w)+".")
	}
	// One explanation is already told as the cause.
	if len(f.ExplainedBy) > 1 || len(f.ExplainedBy) == 1 && !strings.Contains(f.Cause.Summary, f.ExplainedBy[0]) {
		sentences = append(sentences, "Explained by finding "+strings.Join(f.ExplainedBy, ", ")+".")
	}
	if n := len(o.folded[f.Key]); n > 0 {
		sentences = append(sentences, "This CRD has "+Count(n, "more finding")+", which --all lists.")
	}
	if f.Verified != nil {
		sentences = append(sentences, verifiedText(f.Verified))
	}
	return sentences
}

// commandEffect says whether a fix's command is safe to try.
func commandEffect(fix finding.Fix) string {
	if fix.ReadOnly {
		return "changes nothing"
	}
	return "changes the cluster"
}

func verifiedText(v *finding.Verification) string {
	text := "NOT confirmed by a real API server"
	if v.Confirmed {
		text = "Confirmed by a real API server"
	} else if v.Skipped {
		text = "Not tried on a real API server"
	}
	if v.Note != "" {
		text += ": " + v.Note
	}
	return strings.TrimSuffix(text, ".") + "."
}

// scope says what was looked at, and with which tools.
func scope(r *finding.Report) string {
	var text string
	switch {
	case r.Checked != "":
		return r.Checked
	case r.Upgrade != nil:
		return upgradeScope(r.Upgrade)
	case r.Cluster == nil && len(r.Releases) > 0:
		text = fmt.Sprintf("Replayed %s (%s) and %s", Count(len(r.Releases), "release"), Ranges(r.Releases, r.Releases), Count(r.ObjectCount, "object"))
	case r.Cluster == nil && r.Installs != nil:
		text = fmt.Sprintf("Replayed %s and %s", Count(len(r.Installs), "changed install"), Count(r.ObjectCount, "object"))
	case r.Cluster != nil && r.Cluster.BornIn != "":
		text = fmt.Sprintf("Audited %s of a cluster born in %s and now at %s", Count(r.ObjectCount, "object"), r.Cluster.BornIn, cmp.Or(r.Cluster.Version, "an unknown version"))
	default:
		text = "Audited " + Count(r.ObjectCount, "object")
	}
	for i, a := range r.Appliers {
		if i == 0 {
			text += ", applied with " + a.Name
		} else {
			text += ", from " + a.From + " with " + a.Name
		}
	}
	if len(r.Paths) > 0 {
		text += "; paths: " + strings.Join(r.Paths, ", ")
	}
	if r.Explored != "" {
		text += "; " + r.Explored
	}
	if r.SkippedFiles > 0 {
		text += "; skipped " + Count(r.SkippedFiles, "non-manifest file")
	}
	return text + "."
}

// tally counts findings by severity, as "2 critical, 1 low".
func tally(findings []*finding.Finding) string {
	counts := map[finding.Severity]int{}
	for _, f := range findings {
		counts[f.Severity]++
	}
	var parts []string
	for _, severity := range finding.Severities() {
		if n := counts[severity]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", severity))
		}
	}
	return strings.Join(parts, ", ")
}

// statement says what a finding is, in one sentence.
func statement(f *finding.Finding) string {
	if f.Message != "" {
		return subject(f) + ": " + f.Message
	}
	return subject(f) + " " + difference(f, valueLimit) + "."
}

func consequenceText(c finding.Consequence) string {
	if !strings.Contains(c.Message, c.String()) {
		c.Message = c.String() + ": " + c.Message
	}
	return c.Rule + ": " + c.Message
}

func worstFirst(consequences []finding.Consequence) []finding.Consequence {
	return slices.SortedStableFunc(slices.Values(consequences), func(a, b finding.Consequence) int {
		return cmp.Compare(a.Severity.Rank(), b.Severity.Rank())
	})
}

// ownRules names the rules that a finding's own object breaks.
func ownRules(f *finding.Finding) string {
	var rules []string
	for _, c := range worstFirst(f.Consequences) {
		if c.ID == f.ID && !slices.Contains(rules, c.Rule) {
			rules = append(rules, c.Rule)
		}
	}
	return strings.Join(rules, ", ")
}

// victims names the other objects that suffer from a finding, by rule.
func victims(f *finding.Finding) string {
	var rules []string
	names := map[string][]string{}
	for _, c := range worstFirst(f.Consequences) {
		if name := c.Kind + " " + c.Name; c.ID != f.ID && !slices.Contains(names[c.Rule], name) {
			names[c.Rule] = append(names[c.Rule], name)
			if len(names[c.Rule]) == 1 {
				rules = append(rules, c.Rule)
			}
		}
	}
	for i, rule := range rules {
		rules[i] += ": " + brief(names[rule], ", ", false)
	}
	return strings.Join(rules, "; ")
}

// brief joins the first few names, and counts the rest.
func brief(names []string, separator string, all bool) string {
	shown, _ := first(names, maxItems, all)
	return strings.Join(words.Shorten(names, len(shown)), separator)
}
