package cvo

import (
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
)

// The tables in this package match lib/resourcemerge and lib/resourceapply of
// openshift/cluster-version-operator, at the tip of each release branch.

type typeName struct{ apiVersion, kind string }

// typedKind is a kind that the operator has a Go type and merge rules for.
type typedKind struct {
	fields merge.Fields
	// onCreate fills defaults into the spec of a new object; nil for most kinds.
	onCreate func(object.Object) object.Object
}

var kindsAt [Newest + 1]struct {
	once  sync.Once
	kinds map[typeName]typedKind
}

// typedKinds returns the kinds that m merges field by field. All others take the generic path.
func (m Minor) typedKinds() map[typeName]typedKind {
	at := &kindsAt[m]
	at.once.Do(func() { at.kinds = m.buildKinds() })
	return at.kinds
}

func (m Minor) buildKinds() map[typeName]typedKind {
	const (
		rbac    = "rbac.authorization.k8s.io/"
		crd     = object.CRDGroup + "/"
		service = "apiregistration.k8s.io/"
	)
	kinds := map[typeName]typedKind{}
	for _, k := range []struct {
		apiVersion, kind string
		first, last      Minor
		body             []row
		onCreate         func(object.Object) object.Object
	}{
		{"v1", "Namespace", 1, Newest, nil, nil},
		{"v1", "ConfigMap", 1, Newest, configMapRows(), nil},
		{"v1", "ServiceAccount", 1, Newest, serviceAccountRows(), nil},
		{"v1", "Service", 1, Newest, m.serviceRows(), nil},
		{"apps/v1", "Deployment", 1, Newest, m.deploymentRows(), nil},
		{"apps/v1", "DaemonSet", 1, Newest, m.daemonSetRows(), nil},
		{"batch/v1", "Job", 1, Newest, m.jobRows(), nil},
		{"batch/v1", "CronJob", 14, Newest, m.cronJobRows(), nil},
		{rbac + "v1", "Role", 1, Newest, roleRows(), nil},
		{rbac + "v1", "ClusterRole", 1, Newest, clusterRoleRows(), nil},
		{rbac + "v1", "RoleBinding", 1, Newest, bindingRows(), nil},
		{rbac + "v1", "ClusterRoleBinding", 1, Newest, bindingRows(), nil},
		{rbac + "v1beta1", "Role", 1, 6, roleRows(), nil},
		{rbac + "v1beta1", "ClusterRole", 1, 6, clusterRoleRows(), nil},
		{rbac + "v1beta1", "RoleBinding", 1, 6, bindingRows(), nil},
		{rbac + "v1beta1", "ClusterRoleBinding", 1, 6, bindingRows(), nil},
		{crd + "v1beta1", object.CRDKind, 1, 8, specRows(m.betaCRDDefaults), m.betaCRDDefaults},
		{crd + "v1", object.CRDKind, 5, Newest, crdRows(), merge.CRDDefaults},
		{service + "v1", "APIService", 1, 8, specRows(m.apiServiceDefaults), m.apiServiceDefaults},
		{service + "v1beta1", "APIService", 1, 8, specRows(m.apiServiceDefaults), m.apiServiceDefaults},
		{"security.openshift.io/v1", "SecurityContextConstraints", 1, Newest, sccRows(), nil},
		{"image.openshift.io/v1", "ImageStream", 7, Newest, m.imageStreamRows(), nil},
		{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", 13, Newest, webhookRows(), nil},
		{"operators.coreos.com/v1", "OperatorGroup", 13, Newest, m.operatorGroupRows(), nil},
	} {
		if k.first <= m && m <= k.last {
			kinds[typeName{k.apiVersion, k.kind}] = typedKind{m.table(append(k.body, m.metadataRow())...), k.onCreate}
		}
	}
	return kinds
}

func (m Minor) metadataRow() row {
	return row{"metadata", 1, m.inline(
		row{"labels annotations", 1, addKeys()},
		row{"ownerReferences", 1, keep("uid")},
	)}
}

func configMapRows() []row {
	return []row{
		{"data", 1, addKeys()},
		{"binaryData", 20, addKeys()},
	}
}

func serviceAccountRows() []row {
	return []row{
		{"automountServiceAccountToken", 7, ifGiven(true)},
		{"automountServiceAccountToken", 11, replace()},
	}
}

func (m Minor) serviceRows() []row {
	return []row{{"spec", 1, m.inline(
		row{"selector type", 1, replace()},
		row{"type", 8, replaceOr("ClusterIP")},
		row{"ports", 3, syncByName(replaceFilled(merge.FillStruct(defaultProtocol)))},
		row{"ports", 8, syncByName(replaceFilled(merge.FillStruct(servicePortDefaults)))},
	)}}
}

func roleRows() []row { return []row{{"rules", 1, replace()}} }

func clusterRoleRows() []row {
	aggregates := func(_, required object.Object) bool { return required["aggregationRule"] != nil }
	return []row{
		{"rules", 1, replace()},
		{"rules", 15, merge.Rule{Verb: merge.Ignore, When: aggregates}},
		{"aggregationRule", 8, replace()},
	}
}

func bindingRows() []row {
	return []row{
		{"subjects roleRef", 1, replace()},
		{"roleRef", 7, replaceFilled(merge.FillStruct(roleRefDefaults))},
	}
}

func specRows(defaults func(object.Object) object.Object) []row {
	return []row{{"spec", 1, replaceFilled(merge.FillStruct(defaults))}}
}

func crdRows() []row {
	return append(specRows(merge.CRDDefaults),
		row{"spec", 13, merge.Rule{Verb: merge.Replace, Fill: keepConversionBundle, When: injected}})
}

func webhookRows() []row {
	return []row{
		{"webhooks", 13, replaceFilled(merge.FillItems(webhookDefaults))},
		{"webhooks", 13, merge.Rule{Verb: merge.Replace, Fill: keepWebhookBundle, When: injected}},
	}
}

func sccRows() []row {
	return []row{
		{"volumes", 12, union()},
		{`volumes priority users groups runAsUser seLinuxContext fsGroup supplementalGroups seccompProfiles
			defaultAddCapabilities requiredDropCapabilities allowedCapabilities allowedFlexVolumes
			allowedUnsafeSysctls forbiddenSysctls defaultAllowPrivilegeEscalation
			allowPrivilegedContainer allowHostDirVolumePlugin allowHostNetwork allowHostPorts
			allowHostPID allowHostIPC readOnlyRootFilesystem`, 14, replace()},
		{"allowPrivilegeEscalation", 14, replaceOr(true)},
	}
}

func (m Minor) imageStreamRows() []row {
	tag := m.inline(
		row{"from importPolicy", 7, replace()},
		row{"importPolicy", 13, merge.Rule{Verb: merge.Replace, Default: map[string]any{}, Fill: merge.FillStruct(importPolicyDefaults)}},
	)
	return []row{{"spec", 7, m.inline(
		row{"lookupPolicy", 7, replace()},
		row{"tags", 7, merge.Rule{Verb: merge.Keep, Key: merge.By("name"), Item: &tag}},
	)}}
}

func (m Minor) operatorGroupRows() []row {
	return []row{{"spec", 13, m.inline(
		row{"selector targetNamespaces", 13, replace()},
		row{"staticProvidedAPIs", 13, replacePlain()},
		row{"upgradeStrategy", 13, replaceOr("Default")},
		row{"serviceAccountName", 13, ifGiven(nil)},
	)}}
}
