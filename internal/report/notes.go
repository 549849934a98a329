package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// upgradeNotes is a draft of what a release tells its users.
type upgradeNotes struct {
	strings.Builder
	*outline
}

func writeNotes(w io.Writer, o *outline) error {
	n := upgradeNotes{outline: o}
	var noted, ahead, behind, rollback, failed []*finding.Finding
	for i := range o.Findings {
		// Users meet a finding whether or not it fails the run.
		f := &o.Findings[i]
		switch {
		case !o.all && !isNoteworthy(f):
			continue
		case f.Detour == finding.Rollback:
			rollback = append(rollback, f)
		case f.Detour == finding.FailedUpgrade:
			failed = append(failed, f)
		case isLeftBehind(f):
			behind = append(behind, f)
		default:
			ahead = append(ahead, f)
		}
		noted = append(noted, f)
	}
	fmt.Fprintf(&n, "## %s\n", prose(n.title()))
	n.introduction(noted)
	if n.isForOwner() {
		n.byInstall(ahead, behind)
	} else {
		n.byVersion(ahead, behind)
	}
	n.section("If an earlier upgrade failed", "Only in that case, run:", failed)
	n.section("If you roll back", "Only in that case, run:", rollback)
	_, err := io.WriteString(w, n.String())
	return err
}

// isGitOps reports whether the change is one to a repository's HelmReleases and Applications.
func (n *upgradeNotes) isGitOps() bool {
	return n.Cluster == nil && n.Upgrade == nil && (len(n.Installs) > 0 || n.Installs != nil && len(n.Releases) == 0)
}

// isForOwner reports whether the reader runs the install, whose version and namespace are then known.
func (n *upgradeNotes) isForOwner() bool { return n.Upgrade != nil || n.isGitOps() }

func (n *upgradeNotes) byInstall(ahead, behind []*finding.Finding) {
	verb := "upgrade"
	if n.isGitOps() {
		verb = "merge"
	}
	add := func(when string, all []*finding.Finding) {
		for _, findings := range partition(all, func(f *finding.Finding) string { return f.Install }) {
			heading := when + " you " + verb
			if install := findings[0].Install; install != "" {
				heading += ": " + install
			}
			n.section(heading, when+" you "+verb+", run:", findings)
		}
	}
	add("Before", ahead)
	add("After", behind)
}

func (n *upgradeNotes) byVersion(ahead, behind []*finding.Finding) {
	for _, findings := range n.byRange(ahead) {
		n.section("From "+cmp.Or(n.releases.Ranges(findings[0].BornIn), "any version"), "Before you upgrade, run:", findings)
	}
	for _, findings := range n.byRange(behind) {
		heading := "Afterwards"
		if born := n.releases.Ranges(findings[0].BornIn); born != "" {
			heading += ", if you first installed " + born
		}
		n.section(heading, "After you upgrade, run:", findings)
	}
}

// isNoteworthy leaves out the fields that stay behind and do nothing.
func isNoteworthy(f *finding.Finding) bool {
	return f.Severity.AtLeast(finding.Medium) || f.Severity == finding.Low && (!isLeftBehind(f) || f.Type == finding.Orphan)
}

// isLeftBehind is false for what users must see to first: whatever a hop does, and a CRD that it does not update.
func isLeftBehind(f *finding.Finding) bool {
	if f.Type == finding.Orphan || f.Type == finding.LeftoverField {
		return true
	}
	return f.At == "" && !f.IsCRD()
}

func (n *upgradeNotes) title() string {
	if n.isGitOps() {
		return "What this change does"
	}
	target := n.Target
	if _, isVersion := history.ParseVersion(target); !isVersion && n.VersionBump != nil && n.VersionBump.Declared != finding.NoBump {
		target = n.VersionBump.To
	}
	if target == "" || n.Upgrade != nil && target == history.WorkingTreeName {
		return "Upgrade notes"
	}
	return "Upgrading to " + target
}

func (n *upgradeNotes) introduction(noted []*finding.Finding) {
	if len(n.Unread) > 0 {
		var unread []string
		for _, u := range n.Unread {
			unread = append(unread, code(u.What))
		}
		fmt.Fprintf(n, "\n**This draft is incomplete.** These could not be read: %s.\n", words.List(unread, maxListed))
	}
	if n.isForOwner() {
		text := scope(n.Report)
		if len(noted) == 0 {
			text = "Nothing was found that you need to do. " + text
		}
		fmt.Fprintf(n, "\n%s\n", prose(text))
		return
	}
	if len(noted) == 0 {
		fmt.Fprintf(n, "\n%s\n", prose("Nothing was found that users need to do. "+scope(n.Report)))
		return
	}
	n.WriteString("\nRead each section whose range holds your version.")
	if slices.ContainsFunc(noted, func(f *finding.Finding) bool { return f.Namespace == history.DefaultNamespace }) {
		n.WriteString(" Put your own namespace in the place of " + code(history.DefaultNamespace) + ", and check the objects' names.")
	}
	n.WriteString("\n")
}

// byRange groups findings by the versions that meet them. Most users come from a recent one, so those are first.
func (n *upgradeNotes) byRange(findings []*finding.Finding) [][]*finding.Finding {
	newest := func(f *finding.Finding) int {
		if len(f.BornIn) == 0 {
			return len(n.Releases)
		}
		return n.releases[f.BornIn[len(f.BornIn)-1]]
	}
	sections := partition(findings, func(f *finding.Finding) string { return n.releases.Ranges(f.BornIn) })
	slices.SortStableFunc(sections, func(a, b []*finding.Finding) int { return cmp.Compare(newest(b[0]), newest(a[0])) })
	return sections
}

func (n *upgradeNotes) section(heading, lead string, findings []*finding.Finding) {
	if len(findings) == 0 {
		return
	}
	fmt.Fprintf(n, "\n### %s\n", prose(heading))
	var commands []string
	for _, alike := range partition(findings, func(f *finding.Finding) string { return f.Cause.Why + "\n" + generalFix(f) }) {
		n.WriteString("\n")
		for _, f := range alike {
			fmt.Fprintf(n, "- %s\n", noteOn(f))
			if command := scriptLine(f); command != "" && !slices.Contains(commands, command) {
				commands = append(commands, command)
			}
		}
		if advice := strings.TrimSpace(prose(alike[0].Cause.Why) + " " + prose(generalFix(alike[0]))); advice != "" {
			fmt.Fprintf(n, "\n  %s\n", advice)
		}
	}
	if len(commands) > 0 {
		script, fence := strings.Join(commands, "\n"), "```"
		for strings.Contains(script, fence) {
			fence += "`"
		}
		fmt.Fprintf(n, "\n%s\n\n%ssh\n%s\n%[2]s\n", lead, fence, script)
	}
}

// scriptLine is a finding's command, below a comment if it is not for everyone.
func scriptLine(f *finding.Finding) string {
	needs := strings.TrimSpace(strings.Join(f.Appliers, " or ") + " " + cmp.Or(f.Flags(), strings.Join(f.ValuesFiles, ", ")))
	if needs == "" || f.Fix.Command == "" {
		return Safe(f.Fix.Command)
	}
	return "# Run the next line only if you use " + Safe(needs) + "\n" + Safe(f.Fix.Command)
}

func noteOn(f *finding.Finding) string {
	text := code(subject(f)) + " "
	if f.Message != "" {
		text = code(f.String()) + ": "
	}
	text += strings.TrimSuffix(prose(difference(f, valueLimit)), ".") + "."
	if flags := f.Flags(); flags != "" {
		text += " This happens with values such as " + code(flags) + "."
	} else if len(f.ValuesFiles) > 0 {
		text += " This happens with values like those of " + code(strings.Join(f.ValuesFiles, ", ")) + "."
	}
	if len(f.Appliers) > 0 {
		text += prose(" This happens only with " + strings.Join(f.Appliers, " or ") + ".")
	}
	if f.Uncertain {
		text += " Not every cluster meets this."
	}
	return text
}
