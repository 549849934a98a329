package rule

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// mount is a volume as one container sees it.
type mount struct {
	pod       workload.Template
	container container
	volume    string
	// at is the folder in the container, and sub the one in the volume. Both are clean and absolute.
	at, sub  string
	readOnly bool
	// claim is the zero ID for any other volume. For a claim template it is the first pod's, and perPod is set.
	claim  object.ID
	perPod bool
	// written is the item of volumeMounts.
	written object.Object
}

func (m mount) persistent() bool { return m.claim != object.ID{} }

func (m mount) path() object.Path {
	return m.container.path.Child("volumeMounts", "mountPath="+m.written.Text("mountPath"))
}

// inVolume returns where in the volume a folder of the container lies, if the mount holds it.
func (m mount) inVolume(folder string) (string, bool) {
	rest, ok := below(folder, m.at)
	return path.Join(m.sub, rest), ok
}

// below returns the rest of a path that is, or lies in, a folder.
func below(p, folder string) (string, bool) {
	return strings.CutPrefix(p+"/", strings.TrimSuffix(folder, "/")+"/")
}

// mounts lists those of a workload's containers, and then those of its init containers.
func (s Side) mounts(t workload.Template) (all []mount) {
	owner := s.Objects[t.Owner]
	firstOrdinal, _ := owner.Get("spec", "ordinals", "start").(int64)
	for _, c := range containersOf(t) {
		for _, written := range c.Items("volumeMounts") {
			m := mount{
				pod: t, container: c, volume: written.Text("name"), written: written, readOnly: written["readOnly"] == true,
				at: path.Join("/", written.Text("mountPath")), sub: path.Join("/", cmp.Or(written.Text("subPath"), written.Text("subPathExpr"))),
			}
			name := volumeOf(t, m.volume).Text("persistentVolumeClaim", "claimName")
			m.perPod = slices.ContainsFunc(owner.Items("spec", "volumeClaimTemplates"), func(claim object.Object) bool { return claim.Name() == m.volume })
			if m.perPod {
				name = fmt.Sprintf("%s-%s-%d", m.volume, t.Owner.Name, firstOrdinal)
			}
			if name != "" {
				m.claim = object.ID{Kind: "PersistentVolumeClaim", Namespace: t.Owner.Namespace, Name: name}
			}
			all = append(all, m)
		}
	}
	return all
}

// claimMounts lists where the workloads keep data while they run.
func (s Side) claimMounts(templates ...workload.Template) (all []mount) {
	for _, t := range templates {
		all = append(all, slices.DeleteFunc(s.mounts(t), func(m mount) bool { return !m.persistent() || m.container.init })...)
	}
	return all
}

// holder returns the mount that a folder lies in: the innermost, and the named container's if it has one.
func holder(mounts []mount, containerName, folder string) (found mount, ok bool) {
	if slices.ContainsFunc(mounts, func(m mount) bool { return m.container.name == containerName }) {
		mounts = slices.DeleteFunc(slices.Clone(mounts), func(m mount) bool { return m.container.name != containerName })
	}
	for _, m := range mounts {
		if _, holds := m.inVolume(folder); holds && !m.container.init && len(m.at) > len(found.at) {
			found, ok = m, true
		}
	}
	return found, ok
}
