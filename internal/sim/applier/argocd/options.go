package argocd

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

const optionsAnnotation = "argocd.argoproj.io/sync-options"

// The sync options that change what is sent.
const (
	serverSide     = "ServerSideApply=true"
	clientSide     = "ServerSideApply=false"
	noMigration    = "ClientSideApplyMigration=false"
	replace        = "Replace=true"
	force          = "Force=true"
	pruneLast      = "PruneLast=true"
	noPrune        = "Prune=false"
	confirmPrune   = "Prune=confirm"
	outOfSyncOnly  = "ApplyOutOfSyncOnly=true"
	respectIgnored = "RespectIgnoreDifferences=true"
)

// knownOptions returns the values of each sync option.
func knownOptions() map[string][]string {
	known := map[string][]string{
		"Prune": {"true", "false", "confirm"}, "Delete": {"true", "false", "confirm"}, "PrunePropagationPolicy": {"foreground", "background", "orphan"},
	}
	for key := range strings.FieldsSeq("ApplyOutOfSyncOnly ClientSideApplyMigration CreateNamespace FailOnSharedResource Force PruneLast " +
		"Replace RespectIgnoreDifferences ServerSideApply SkipDryRunOnMissingResource Validate") {
		known[key] = []string{"true", "false"}
	}
	return known
}

// CheckOptions refuses a sync option that Argo CD would pass over in silence, such as a misspelt one.
func CheckOptions(options []string) error {
	known := knownOptions()
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		if known[key] == nil {
			return fmt.Errorf("%q is not one of Argo CD's options: %s", key, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		if !slices.Contains(known[key], value) {
			return fmt.Errorf("%s takes one of %s, as in %s=%s", key, strings.Join(known[key], ", "), key, known[key][0])
		}
	}
	return nil
}

// items splits a comma-separated annotation.
func items(o object.Object, annotation string) (list []string) {
	for item := range strings.SplitSeq(o.Annotation(annotation), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			list = append(list, item)
		}
	}
	return list
}

func annotated(o object.Object, option string) bool {
	return slices.Contains(items(o, optionsAnnotation), option)
}

func (a *Applier) appHas(option string) bool { return slices.Contains(a.SyncOptions, option) }

// has reports whether the Application or the object sets an option.
func (a *Applier) has(o object.Object, option string) bool {
	return a.appHas(option) || annotated(o, option)
}

func (a *Applier) isServerSide(manifest object.Object) bool {
	return a.has(manifest, serverSide) && !annotated(manifest, clientSide)
}

// pruneOption returns noPrune, confirmPrune or "". The object's word beats the Application's.
func (a *Applier) pruneOption(live object.Object) string {
	for _, option := range slices.Concat(items(live, optionsAnnotation), a.SyncOptions) {
		if option == noPrune || option == confirmPrune {
			return option
		}
		if strings.HasPrefix(option, "Prune=") {
			break
		}
	}
	return ""
}

func wave(o object.Object) int {
	n, err := strconv.Atoi(o.Annotation("argocd.argoproj.io/sync-wave"))
	if err != nil {
		n, _ = strconv.Atoi(o.Annotation("helm.sh/hook-weight"))
	}
	return n
}
