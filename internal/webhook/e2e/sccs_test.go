package e2e

import (
	"fmt"
	"slices"
	"testing"

	securityv1 "github.com/openshift/api/security/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// sparseSCC leaves out every field that it can, as SCCs written for OpenShift often do.
func sparseSCC(name, rest string) string {
	return fmt.Sprintf(`{apiVersion: security.openshift.io/v1, kind: SecurityContextConstraints, metadata: {name: %s},
  seLinuxContext: {type: RunAsAny}, %s}`, name, rest)
}

func checkSCCs(t *testing.T, c *cluster, server *replica) {
	write := func(t *testing.T, manifest string) (string, error) {
		// A first line of its own keeps kubectl from taking the braces for JSON.
		return c.kubectl(t, "---\n"+manifest, "apply", "-f", "-")
	}
	read := func(t *testing.T, name string) *securityv1.SecurityContextConstraints {
		var stored securityv1.SecurityContextConstraints
		check(t, c.objects.Get(t.Context(), client.ObjectKey{Name: name}, &stored))
		return &stored
	}

	t.Run("are defaulted and then admit pods", func(t *testing.T) {
		owner := c.tenant(t, nil)
		manifest := sparseSCC(owner.Name, "priority: 5, allowedCapabilities: null, runAsUser: {type: MustRunAs, uid: 4242}, users: ["+owner.user+"]")
		for range 2 {
			_, err := write(t, manifest)
			check(t, err)
		}
		stored := read(t, owner.Name)
		if stored.FSGroup.Type != "RunAsAny" || !*stored.AllowPrivilegeEscalation ||
			!slices.Contains(stored.Volumes, "nfs") || slices.Contains(stored.Volumes, "hostPath") {
			t.Errorf("stored without OpenShift's defaults: %v", stored)
		}
		eventually(t, func() error {
			pod, err := owner.createPod(t.Context(), owner.Name, nonRootPod(), dryRun...)
			if err == nil && *pod.Spec.Containers[0].SecurityContext.RunAsUser != 4242 {
				err = fmt.Errorf("admitted as %v", pod.Annotations)
			}
			return err
		})
	})

	t.Run("are validated, a default one too", func(t *testing.T) {
		_, err := write(t, sparseSCC("invalid", "runAsUser: {type: Whoever}"))
		wantError(t, err, `runAsUser.type: Unsupported value: "Whoever"`)
		restricted := read(t, "restricted")
		restricted.Priority = new(int32(-1))
		wantError(t, c.objects.Update(t.Context(), restricted), "must not be negative")
	})

	t.Run("a broken one is reported and blocks no pod", func(t *testing.T) {
		const series = `vestige_scc_broken{scc="broken"}`
		out, err := write(t, sparseSCC("broken", "priority: 99, runAsUser: {type: MustRunAs}, groups: [system:authenticated]"))
		check(t, err)
		wantText(t, out, `SCC "broken" can admit no pod`)
		server.awaitMetric(t, series, 1)

		owner := c.tenant(t, nil)
		wantSCC(t, owner.mustCreatePod(t, owner.Name, nonRootPod()), "restricted-v2")
		wantText(t, owner.warned(), "MustRunAs requires a UID")

		check(t, c.objects.Delete(t.Context(), read(t, "broken")))
		server.awaitMetric(t, series, 0)
	})
}
