package rule

import "slices"

// All returns every rule.
func All() []Rule {
	return append([]Rule{
		sccBypassed(),
		podWillNotStart(),
		podRefused(),
		sccDiffers(),
		referenceGone(),
		serviceGone(),
		orphanWebhook(),
		orphanWorkload(),
		extraGrant(),
		credentialsConflict(),
		labelSelected(),
		networkPolicyDiffers(),
		schedulingDiffers(),
	}, slices.Concat(hopRules(), realRules())...)
}

func hopRules() []Rule {
	return []Rule{
		installBlocked(),
		dataStranded(),
		dataUnreadable(),
		identityLost(),
		trafficDropped(),
		replicasReset(),
		secretRegenerated(),
		objectRecreated(),
		configNotReloaded(),
		rolloutStalls(),
		imageDowngraded(),
		crdIncompatible(),
		hookCannotStart(),
		webhookNotReady(),
		ingressRouteHeld(),
		immutableFieldVaries(),
		claimNamedAnew(),
	}
}

// InScope returns the rules of the given scopes.
func InScope(scopes ...Scope) []Rule {
	return slices.DeleteFunc(All(), func(r Rule) bool { return !slices.Contains(scopes, r.Scope) })
}

// Find returns the rule with that ID.
func Find(id string) (Rule, bool) {
	rules := Documented()
	if i := slices.IndexFunc(rules, func(r Rule) bool { return r.ID == id }); i >= 0 {
		return rules[i], true
	}
	return Rule{}, false
}
