package cvo

import (
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
)

func (m Minor) deploymentRows() []row {
	return []row{{"spec", 1, m.inline(
		row{"selector", 1, replace()},
		m.templateRow(),
		row{"replicas", 2, ifGiven(int64(1))},
		row{"replicas", 9, replaceOr(int64(1))},
		row{"strategy", 10, merge.Rule{Verb: merge.Replace, Default: map[string]any{}, Fill: merge.FillStruct(strategyDefaults)}},
		row{"paused minReadySeconds", 15, replacePlain()},
		row{"revisionHistoryLimit", 15, ifGiven(int64(10))},
		row{"progressDeadlineSeconds", 15, ifGiven(int64(600))},
	)}}
}

func (m Minor) daemonSetRows() []row {
	return []row{{"spec", 1, m.inline(row{"selector", 1, replace()}, m.templateRow())}}
}

func (m Minor) jobRows() []row {
	return []row{{"spec", 1, m.inline(
		m.templateRow(),
		row{"parallelism completions backoffLimit selector", 1, replace()},
		row{"selector", 4, ignored()},
		row{"activeDeadlineSeconds", 1, ifGiven(nil)},
		row{"manualSelector", 1, ifGiven(false)},
		row{"activeDeadlineSeconds manualSelector", 11, replace()},
		row{"ttlSecondsAfterFinished podFailurePolicy", 14, replace()},
		row{"backoffLimit", 14, replaceOr(int64(6))},
		row{"completionMode", 14, replaceOr("NonIndexed")},
		row{"suspend", 14, replaceOr(false)},
	)}}
}

func (m Minor) cronJobRows() []row {
	return []row{{"spec", 14, m.inline(
		row{"schedule timeZone startingDeadlineSeconds", 14, replace()},
		row{"suspend", 14, replaceOr(false)},
		row{"concurrencyPolicy", 14, replaceOr("Allow")},
		row{"successfulJobsHistoryLimit", 14, replaceOr(int64(3))},
		row{"failedJobsHistoryLimit", 14, replaceOr(int64(1))},
		row{"jobTemplate", 14, m.inline(append(m.jobRows(), m.metadataRow())...)},
	)}}
}

func (m Minor) templateRow() row {
	return row{"template", 1, m.inline(m.metadataRow(), row{"spec", 1, m.podRule()})}
}

func (m Minor) podRule() merge.Rule {
	container := m.containerRule(defaultProtocol)
	onHostNetwork := syncByName(m.containerRule(hostPortDefaults))
	onHostNetwork.When = func(_, required object.Object) bool { return required["hostNetwork"] == true }
	security := m.podSecurityFields()
	return m.inline(
		row{"containers initContainers", 1, merge.Rule{Verb: merge.Keep, Key: merge.By("name"), Item: &container, BuildNew: true}},
		row{"containers initContainers", 2, syncByName(container)},
		row{"containers initContainers", 8, onHostNetwork},
		row{"volumes", 1, keep("name")},
		row{"volumes", 8, merge.Rule{Verb: merge.Keep, Key: merge.By("name"), Fill: merge.FillItems(volumeDefaults)}},
		row{"volumes", 9, merge.Rule{Verb: merge.Prune, Key: merge.By("name"), Fill: merge.FillItems(volumeDefaults)}},
		row{"serviceAccountName", 1, ifGiven("default")},
		row{"priorityClassName restartPolicy", 1, ifGiven(nil)},
		row{"affinity", 1, ifGiven(map[string]any{})},
		row{"hostNetwork", 1, replacePlain()},
		row{"priority", 1, replace()},
		// An empty value would select nodes with an empty label, so there is no neutral one.
		row{"nodeSelector", 1, merge.Rule{Verb: merge.AddKeys}},
		row{"tolerations", 1, keep("key")},
		row{"tolerations", 8, merge.Rule{Verb: merge.Union, DropRepeats: true, Fill: merge.FillItems(typedToleration)}},
		row{"dnsPolicy", 5, replace()},
		row{"dnsPolicy", 8, replaceOr("ClusterFirst")},
		row{"terminationGracePeriodSeconds", 5, ifGiven(int64(30))},
		row{"terminationGracePeriodSeconds", 8, replaceOr(int64(30))},
		row{"shareProcessNamespace", 5, ifGiven(false)},
		row{"shareProcessNamespace", 11, replace()},
		row{"hostUsers", 20, replace()},
		row{"securityContext", 1, descend(security, merge.Stays)},
		row{"securityContext", 11, descend(security, merge.Removed)},
		row{"securityContext", 12, descend(security, merge.RemovedUnlessEmpty)},
	)
}

func (m Minor) containerRule(portDefaults func(object.Object) object.Object) merge.Rule {
	security := m.containerSecurityFields()
	return m.inline(
		row{"name image workingDir", 1, ifGiven(nil)},
		row{"command args", 1, replace()},
		row{"env envFrom", 1, ifGiven([]any{})},
		row{"envFrom", 8, replace()},
		row{"env", 8, replaceFilled(keepServiceHost)},
		row{"env", 12, replaceFilled(merge.FillItems(envDefaults))},
		row{"resources", 2, m.inline(row{"limits requests", 2, replace()})},
		row{"ports", 1, keep("name")},
		row{"ports", 2, syncByName(replace())},
		row{"ports", 8, syncByName(replaceFilled(merge.FillStruct(portDefaults)))},
		row{"volumeMounts", 1, keep("name")},
		row{"volumeMounts", 9, prune("mountPath")},
		row{"livenessProbe readinessProbe", 1, descend(m.probeFields(), merge.Removed)},
		row{"securityContext", 1, descend(security, merge.Stays)},
		row{"securityContext", 11, descend(security, merge.Removed)},
	)
}

func (m Minor) probeFields() merge.Fields {
	timing := func(fallback int64) merge.Rule {
		return merge.Rule{Verb: merge.Replace, Plain: true, Default: fallback}
	}
	return m.table(
		row{"exec httpGet tcpSocket grpc", 1, replace()},
		row{"httpGet", 8, replaceFilled(merge.FillStruct(httpGetDefaults))},
		row{"initialDelaySeconds", 1, replacePlain()},
		row{"timeoutSeconds periodSeconds successThreshold failureThreshold", 4, replacePlain()},
		row{"timeoutSeconds successThreshold", 8, timing(1)},
		row{"periodSeconds", 8, timing(10)},
		row{"failureThreshold", 8, timing(3)},
	)
}

func (m Minor) sharedSecurityRows() []row {
	seLinux := m.table(row{"user role type level", 1, ifGiven(nil)})
	return []row{
		{"runAsUser", 1, ifGiven(nil)},
		{"runAsNonRoot", 1, ifGiven(false)},
		{"runAsUser runAsNonRoot seccompProfile", 11, replace()},
		{"seLinuxOptions", 1, descend(seLinux, merge.Stays)},
		{"seLinuxOptions", 11, descend(seLinux, merge.Removed)},
	}
}

func (m Minor) podSecurityFields() merge.Fields {
	return m.table(append(m.sharedSecurityRows(),
		row{"runAsGroup fsGroup", 1, ifGiven(nil)},
		row{"runAsGroup fsGroup", 11, replace()},
		row{"supplementalGroups", 1, union()},
		row{"sysctls", 1, keep("name")},
	)...)
}

func (m Minor) containerSecurityFields() merge.Fields {
	capabilities := m.table(row{"add drop", 1, union()})
	return m.table(append(m.sharedSecurityRows(),
		row{"privileged readOnlyRootFilesystem", 1, ifGiven(false)},
		row{"allowPrivilegeEscalation", 1, ifGiven(true)},
		row{"privileged readOnlyRootFilesystem allowPrivilegeEscalation", 11, replace()},
		row{"capabilities", 1, descend(capabilities, merge.Stays)},
		row{"capabilities", 11, descend(capabilities, merge.Removed)},
	)...)
}
