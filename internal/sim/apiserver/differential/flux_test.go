package differential

import (
	"bytes"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	fluxssa "github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/histgen"
)

const fluxGroup = "kustomize.toolkit.fluxcd.io"

// fluxOptions are those that kustomize-controller gives the library.
func fluxOptions() fluxssa.ApplyOptions {
	options := fluxssa.DefaultApplyOptions()
	options.WaitInterval, options.WaitTimeout = 50*time.Millisecond, 20*time.Second
	options.ExclusionSelector = map[string]string{fluxGroup + "/reconcile": "disabled", fluxGroup + "/ssa": "Ignore"}
	options.IfNotPresentSelector = map[string]string{fluxGroup + "/ssa": "IfNotPresent"}
	options.ForceSelector = map[string]string{fluxGroup + "/force": "enabled"}
	options.Cleanup = fluxssa.ApplyCleanupOptions{
		Annotations: []string{object.LastApplied}, Exclusions: map[string]string{fluxGroup + "/ssa": "Merge"},
		FieldManagers: []fluxssa.FieldManager{{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply}},
	}
	for _, name := range []string{"kubectl", "before-first-apply", "kustomize-controller"} {
		options.Cleanup.FieldManagers = append(options.Cleanup.FieldManagers, fluxssa.FieldManager{Name: name, OperationType: metav1.ManagedFieldsOperationUpdate})
	}
	return options
}

// reconcileKustomization applies twice with Flux's own library, and prunes by an inventory that is kept here.
// A release that fails is sent without its tripwire, which would hold back the rest at the dry run.
func (in *install) reconcileKustomization(t *testing.T, r histgen.Release) string {
	t.Helper()
	c, err := client.New(in.config, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	manager := fluxssa.NewResourceManager(c, polling.NewStatusPoller(c, c.RESTMapper(), polling.Options{}), fluxssa.Owner{Field: "kustomize-controller", Group: fluxGroup})
	var applied []*unstructured.Unstructured
	apply := func(objects []object.Object) error {
		var batch []*unstructured.Unstructured
		for _, o := range objects {
			if !r.Fails || o.Name() != histgen.Tripwire {
				batch = append(batch, &unstructured.Unstructured{Object: o.DeepCopy()})
			}
		}
		manager.SetOwnerLabels(batch, in.Name, in.Name)
		applied = append(applied, batch...)
		err := normalize.UnstructuredList(batch)
		for pass := 0; pass < 2 && err == nil; pass++ {
			_, err = manager.ApplyAllStaged(t.Context(), batch, fluxOptions())
		}
		return err
	}
	if err := apply(r.Definitions); err != nil {
		return err.Error()
	}
	in.waitForSchemas(t, r)
	if err := apply(r.Objects); err != nil {
		return err.Error()
	}
	if r.Fails {
		return histgen.Tripwire
	}
	stale := slices.DeleteFunc(in.inventory, func(old *unstructured.Unstructured) bool {
		return !in.Prune || slices.ContainsFunc(applied, func(o *unstructured.Unstructured) bool {
			return object.Object(o.Object).ID() == object.Object(old.Object).ID()
		})
	})
	in.inventory = applied
	exclusions := fluxOptions().ExclusionSelector
	exclusions[fluxGroup+"/prune"] = "disabled"
	if _, err := manager.DeleteAll(t.Context(), stale, fluxssa.DeleteOptions{
		PropagationPolicy: metav1.DeletePropagationBackground, Inclusions: manager.GetOwnerLabels(in.Name, in.Name), Exclusions: exclusions,
	}); err != nil {
		t.Fatal(err)
	}
	return ""
}

// originLabels is helm-controller's post-renderer.
type originLabels struct {
	t    *testing.T
	name string
}

func (l originLabels) add(objects ...object.Object) *bytes.Buffer {
	var labelled []object.Object
	for _, o := range objects {
		labelled = append(labelled, o.With(l.name, "metadata", "labels", "helm.toolkit.fluxcd.io/name").With(l.name, "metadata", "labels", "helm.toolkit.fluxcd.io/namespace"))
	}
	return bytes.NewBufferString(histgen.YAML(l.t, labelled...))
}

func (l originLabels) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	var objects []object.Object
	for _, doc := range testenv.Docs(l.t, rendered.String()) {
		objects = append(objects, doc.Object)
	}
	return l.add(objects...), nil
}

func (in *install) helmConfig(t *testing.T) *action.Configuration {
	t.Helper()
	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig, flags.Namespace, flags.CacheDir = &in.kubeconfig, &in.Name, &in.cacheDir
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := config.Init(flags, in.Name, "secret"); err != nil {
		t.Fatal(err)
	}
	config.Capabilities = common.DefaultCapabilities
	return config
}

// reconcileHelmRelease runs Helm's actions with the settings that helm-controller gives them.
func (in *install) reconcileHelmRelease(t *testing.T, r histgen.Release, remediate bool) error {
	t.Helper()
	config, serverSide := in.helmConfig(t), in.HelmServerSide
	last, err := config.Releases.Last(in.Name)
	installed := err == nil
	if installed {
		serverSide = last.(*release.Release).ApplyMethod == "ssa"
	}
	if remediate {
		rollback := action.NewRollback(config)
		rollback.ServerSideApply, rollback.ForceConflicts, rollback.WaitStrategy, rollback.Timeout = "auto", serverSide, kube.HookOnlyStrategy, time.Minute
		return rollback.Run(in.Name)
	}
	labels := originLabels{t, in.Name}
	for _, crd := range r.Definitions {
		if err := in.writeCRD(t, config, labels, crd, serverSide, installed && in.ReplaceCRDs); err != nil {
			return err
		}
		in.waitForSchemas(t, r)
		config = in.helmConfig(t)
	}
	chart, err := loader.Load(in.chart(r))
	if err != nil {
		t.Fatal(err)
	}
	if !installed {
		a := action.NewInstall(config)
		a.ReleaseName, a.Namespace, a.SkipCRDs, a.PostRenderer = in.Name, in.Name, true, labels
		a.ServerSideApply, a.ForceConflicts, a.TakeOwnership = serverSide, serverSide, true
		a.WaitStrategy, a.Timeout, a.DisableOpenAPIValidation = kube.HookOnlyStrategy, time.Minute, true
		_, err = a.RunWithContext(t.Context(), chart, nil)
		return err
	}
	a := action.NewUpgrade(config)
	a.Namespace, a.ResetValues, a.PostRenderer, a.ForceReplace = in.Name, true, labels, in.HelmForce && !serverSide
	a.ServerSideApply, a.ForceConflicts, a.TakeOwnership = "auto", serverSide, true
	a.WaitStrategy, a.Timeout, a.DisableOpenAPIValidation = kube.HookOnlyStrategy, time.Minute, true
	_, err = a.RunWithContext(t.Context(), in.Name, chart, nil)
	return err
}

// writeCRD makes the calls to Helm's client that the controller makes for a file in crds/.
func (in *install) writeCRD(t *testing.T, config *action.Configuration, labels originLabels, crd object.Object, serverSide, replace bool) error {
	t.Helper()
	resources, err := config.KubeClient.Build(labels.add(crd), false)
	switch exists := in.get(t, crd.ID()) != nil; {
	case err != nil:
	case replace:
		_, err = config.KubeClient.Update(resources, resources,
			kube.ClientUpdateOptionServerSideApply(serverSide, serverSide), kube.ClientUpdateOptionForceReplace(!serverSide))
	case serverSide || !exists:
		_, err = config.KubeClient.Create(resources, kube.ClientCreateOptionServerSideApply(serverSide, serverSide))
	}
	return err
}
