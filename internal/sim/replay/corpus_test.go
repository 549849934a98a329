package replay

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

var loadedCorpus *history.History

// corpus reads the OpenShift releases once for all tests.
func corpus(t testing.TB) *history.History {
	t.Helper()
	dirs := []string{testenv.Shared(t, "corpus", "openshift"), testenv.Shared(t, "corpus", "openshift-4.11-fc")}
	if loadedCorpus == nil {
		loadedCorpus = open(t, source.Options{}, dirs...)
	}
	return loadedCorpus
}

func upTo(last int) (names []string) {
	for minor := 1; minor <= last; minor++ {
		names = append(names, fmt.Sprint("4.", minor))
	}
	return names
}

func runLevels(report *finding.Report) (found []string) {
	for _, f := range report.Findings {
		if f.Path.Last() == runlevel.Label && f.Value != "" {
			found = append(found, fmt.Sprint(f.Severity, " ", f.Name, " ", f.Value, " ", f.BornIn))
		}
	}
	return found
}

func TestRunLevelLabelsInTheCorpus(t *testing.T) {
	label := func(name, value string, lastBirth int) string {
		return fmt.Sprint("critical openshift-", name, " ", value, " ", upTo(lastBirth))
	}
	for target, want := range map[string][]string{
		"4.11.0-fc.3": {
			label("controller-manager", "1", 3), label("controller-manager-operator", "0", 3), label("cloud-credential-operator", "1", 3),
			label("machine-api", "1", 2), label("insights", "1", 2), label("apiserver-operator", "0", 6), label("service-ca-operator", "1", 6),
			label("kni-infra", "1", 8), label("openstack-infra", "1", 8), label("ovirt-infra", "1", 8), label("vsphere-infra", "1", 8),
		},
		"4.12": {label("controller-manager-operator", "0", 3)},
		"4.20": nil,
	} {
		t.Run(target, func(t *testing.T) {
			report := run(t, corpus(t), scenario.Options{To: target})
			sameSet(t, runLevels(report), want)
			for i, f := range report.Findings {
				if isLabel := f.Path.Last() == runlevel.Label; isLabel != (i < len(want)) {
					t.Errorf("finding %d is %s %s; the run-level labels alone come first", i, f.ID, f.Path)
				}
				if f.At != "" && (f.Type != "crd-incompatible" || f.Severity.AtLeast(finding.High)) {
					t.Errorf("%s: %s at %s, though every one of these upgrades shipped", f.ID, f.Type, f.At)
				}
				grants := slices.ContainsFunc(f.Consequences, func(c finding.Consequence) bool { return c.Rule == rule.ExtraGrant })
				if f.Type == finding.Orphan && (!f.Uncertain || f.Severity.AtLeast(finding.High) && !grants) {
					t.Errorf("the orphan %s is %s, uncertain %v", f.ID, f.Severity, f.Uncertain)
				}
			}
		})
	}
}

func TestTheCauseSpansAHandOver(t *testing.T) {
	report := run(t, corpus(t), scenario.Options{To: "4.11.0-fc.3", Born: []string{"4.3.18"}})
	f := report.Findings[slices.IndexFunc(report.Findings, func(f finding.Finding) bool { return f.Name == "openshift-controller-manager" })]
	c := f.Cause
	if c.LastSet.Release != "4.3" || c.DroppedIn != "4.4" || !slices.Equal(c.HandOvers, []finding.HandOver{{Release: "4.6", From: "cvo", To: "library-go"}}) {
		t.Errorf("cause: %+v", c)
	}
	if f.Fix.Edit == nil || f.Fix.Edit.Path.Last() != runlevel.Label+"-" {
		t.Errorf("the fix is not library-go's marker: %+v", f.Fix)
	}
}

func TestTheWorkloadsThatFailedOnTheRealCluster(t *testing.T) {
	want := []string{
		"DaemonSet openshift-controller-manager/controller-manager [4.1 4.2 4.3]",
		"Deployment openshift-cloud-credential-operator/cloud-credential-operator [4.1 4.2 4.3]",
		"Deployment openshift-insights/insights-operator [4.1 4.2]",
	}
	var got []string
	for _, f := range run(t, corpus(t), scenario.Options{To: "4.11.0-fc.3"}).Findings {
		for _, c := range f.Consequences {
			if c.Rule == rule.PodWillNotStart {
				got = append(got, fmt.Sprint(c.ID, " ", c.BornIn))
				if f.Name != c.Namespace || f.Path.Last() != runlevel.Label {
					t.Errorf("%s is blamed on %s %s", c.ID, f.ID, f.Path)
				}
			}
		}
	}
	sameSet(t, got, want)
}

func TestUpstreamBugsAreRediscovered(t *testing.T) {
	for _, bug := range []struct {
		name, target, fixedIn, deployment, field string
		kind                                     finding.Type
		bornIn                                   []string
	}{
		{"dropped volumes stay", "4.8", "4.9", "cluster-autoscaler-operator", "volumes[name=ca-cert]", finding.LeftoverField, upTo(3)},
		{"the strategy is not updated", "4.9", "4.10", "network-operator", "spec.strategy.", finding.StaleValue, nil},
		{"nor is another operator's", "4.9", "4.10", "cloud-credential-operator", "spec.strategy.", finding.StaleValue, nil},
		{"dropped security contexts stay", "4.11.0-fc.3", "4.11", "machine-api-operator", "securityContext.runAsUser", finding.LeftoverField, upTo(2)},
		{"seccompProfile never arrives", "4.11.0-fc.3", "4.11", "service-ca-operator", "seccompProfile", finding.MissingField, upTo(10)},
	} {
		t.Run(bug.name, func(t *testing.T) {
			find := func(target string) *finding.Finding {
				for _, f := range run(t, corpus(t), scenario.Options{To: target}).Findings {
					if f.Kind == "Deployment" && f.Name == bug.deployment && f.Type == bug.kind && strings.Contains(f.Path.String(), bug.field) {
						return &f
					}
				}
				return nil
			}
			if f := find(bug.target); f == nil || bug.bornIn != nil && !slices.Equal(f.BornIn, bug.bornIn) {
				t.Errorf("at %s: got %+v", bug.target, f)
			}
			if f := find(bug.fixedIn); f != nil {
				t.Errorf("still there at %s, which has the fix: %s", bug.fixedIn, f.Path)
			}
		})
	}
}
