package admit

import (
	"slices"

	"k8s.io/pod-security-admission/api"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/kubelet"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// nobody is the UID to suggest where no SCC provides one.
const nobody int64 = 65534

// steps returns alternative sets of edits against whatever stops the pod, the most natural first.
func (a *adviser) steps(v *podsecurity.Verdict) [][]Edit {
	switch v.StoppedBy {
	case podsecurity.StageSCC:
		return sccSteps(v)
	case podsecurity.StageValidation:
		return [][]Edit{inEachContainer(v, true, "allowPrivilegeEscalation")}
	case podsecurity.StagePodSecurity:
		return a.podSecuritySteps(v)
	case podsecurity.StageKubelet:
		return a.kubeletSteps(v)
	}
	return nil
}

// podEdit sets, or with a nil value removes, what the verdict's pod has at path.
func podEdit(v *podsecurity.Verdict, path scc.Path, value any) Edit {
	return Edit{ID: v.Template.Owner, Path: v.Template.Source(path), Value: value}
}

func inEachContainer(v *podsecurity.Verdict, value any, field ...string) []Edit {
	var edits []Edit
	for place := range scc.AllContainers(&v.Sent.Spec) {
		edits = append(edits, podEdit(v, append(place.Path("securityContext"), field...), value))
	}
	return edits
}

// relabel needs a Namespace that is in the input.
func (a *adviser) relabel(v *podsecurity.Verdict, key, value string) []Edit {
	id := object.NamespaceID(v.Namespace.Name)
	if a.in.cluster[id] == nil {
		return nil
	}
	return []Edit{{ID: id, Path: object.Path{"metadata", "labels", key}, Value: value}}
}

func requiredPath() scc.Path { return scc.Path{"metadata", "annotations", scc.RequiredAnnotation} }

func sccSteps(v *podsecurity.Verdict) [][]Edit {
	var steps [][]Edit
	for _, c := range v.Candidates {
		steps = append(steps, editsFor(v, c.Errors))
	}
	if v.Sent.Annotations[scc.RequiredAnnotation] != "" {
		steps = append(steps, []Edit{podEdit(v, requiredPath(), nil)})
	}
	return steps
}

// editsFor returns the edits that answer one SCC's errors. It returns nil if one of them
// is about access to the host or to storage, without which the workload would not do its job.
func editsFor(v *podsecurity.Verdict, errs []scc.FieldError) []Edit {
	var edits []Edit
	for _, e := range errs {
		var edit Edit
		switch e.Field {
		case scc.FieldRunAsUser, scc.FieldRunAsNonRoot, scc.FieldFSGroup, scc.FieldSupplementalGroups,
			scc.FieldSeccompProfile, scc.FieldAllowPrivilegeEscalation, scc.FieldReadOnlyRootFilesystem:
			edit = podEdit(v, e.Path, nil)
		case scc.FieldSELinuxOptions:
			edit = podEdit(v, e.Path[:len(e.Path)-1], nil)
		case scc.FieldCapabilities:
			edit = podEdit(v, e.Path, acceptedAdds(v, e.Path, errs))
		case scc.FieldHostUsers:
			edit = podEdit(v, e.Path, false)
		default:
			return nil
		}
		if !slices.ContainsFunc(edits, func(other Edit) bool { return slices.Equal(other.Path, edit.Path) }) {
			edits = append(edits, edit)
		}
	}
	return edits
}

// acceptedAdds returns the capabilities at path that no error refuses, or nil if there is none.
func acceptedAdds(v *podsecurity.Verdict, path scc.Path, errs []scc.FieldError) any {
	written, _ := v.Template.Content.At(object.Path(path))
	adds, _ := written.([]any)
	adds = slices.DeleteFunc(slices.Clone(adds), func(name any) bool {
		return slices.ContainsFunc(errs, func(e scc.FieldError) bool { return e.Field == scc.FieldCapabilities && name == e.Value })
	})
	if len(adds) == 0 {
		return nil
	}
	return adds
}

// podSecuritySteps sets everything that the restricted level asks for; pruning keeps what was needed.
func (a *adviser) podSecuritySteps(v *podsecurity.Verdict) [][]Edit {
	var pod scc.Place
	harden := slices.Concat(
		[]Edit{
			podEdit(v, pod.Path("securityContext", "runAsNonRoot"), true),
			podEdit(v, pod.Path("securityContext", "seccompProfile"), map[string]any{"type": "RuntimeDefault"}),
		},
		inEachContainer(v, false, "allowPrivilegeEscalation"),
		inEachContainer(v, []any{"ALL"}, "capabilities", "drop"),
	)
	harden = slices.DeleteFunc(harden, func(e Edit) bool {
		written, _ := v.Template.Content.At(e.Path[len(v.Template.Path):])
		return object.Equal(written, e.Value)
	})
	looser := api.LevelPrivileged
	if v.PodSecurity.Enforce != nil && v.PodSecurity.Enforce.Level == api.LevelRestricted {
		looser = api.LevelBaseline
	}
	return [][]Edit{harden, a.relabel(v, api.EnforceLevelLabel, string(looser))}
}

func (a *adviser) kubeletSteps(v *podsecurity.Verdict) [][]Edit {
	var rootUIDs []Edit
	for _, f := range v.Kubelet {
		if f.Message == kubelet.MessageRootUID {
			rootUIDs = append(rootUIDs, podEdit(v, f.Path, nil))
		}
	}
	if len(rootUIDs) > 0 {
		return [][]Edit{rootUIDs}
	}
	var steps [][]Edit
	switch {
	case v.Bypassed && !runlevel.ByName(v.Namespace.Name):
		// An empty value, unlike a dropped label, also reaches clusters that are upgraded.
		steps = append(steps, a.relabel(v, runlevel.Label, ""))
	case !v.Bypassed && v.Sent.Annotations[scc.RequiredAnnotation] == "":
		steps = append(steps, []Edit{podEdit(v, requiredPath(), "restricted-v2")})
	}
	return append(steps, []Edit{podEdit(v, scc.Place{}.Path("securityContext", "runAsUser"), nobody)})
}
