package report

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

func upgradeScope(u *finding.Upgrade) string {
	release := u.Namespace + "/" + u.Release
	if u.From == "" {
		return fmt.Sprintf("Checked %s %s as the release %s.", u.Chart, u.To, release)
	}
	method := "client-side"
	if u.ServerSide {
		method = "server-side"
	}
	return fmt.Sprintf("Checked the upgrade of %s from %s to %s %s, applied %s.", release, u.From, u.Chart, u.To, method)
}

// upgradeVerdict is "" where the general verdict says more.
func (o *outline) upgradeVerdict(failing int) string {
	u := o.Upgrade
	if u == nil {
		return ""
	}
	var names []string
	for _, id := range u.Deletes {
		names = append(names, id.String())
	}
	deletes := "deletes nothing"
	if len(names) > 0 {
		deletes = "deletes " + brief(names, ", ", false)
	}
	switch verdict := o.Verdict(); {
	case verdict == finding.Failed && u.Refused:
		return "Failed: this upgrade would be refused."
	case verdict == finding.Failed:
		return fmt.Sprintf("Failed: this upgrade would do harm, with %s at or above %s. It %s.", Count(failing, "finding"), o.FailOn, deletes)
	case verdict == finding.Passed && !u.Refused:
		return fmt.Sprintf("Passed: this upgrade would go through, with nothing at or above %s. It %s.", o.FailOn, deletes)
	}
	return ""
}
