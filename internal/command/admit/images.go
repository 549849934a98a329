package admit

import (
	"context"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/sync/errgroup"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/kubelet"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

// parallelInspections is few enough for a registry's rate limit.
const parallelInspections = 4

// canonical makes nginx and docker.io/library/nginx:latest one name.
func canonical(image string) string {
	if ref, err := name.ParseReference(image); err == nil {
		return ref.Name()
	}
	return image
}

func (in *input) images(s subject) []string {
	pod, err := s.template.Pod(in.decoder)
	if err != nil {
		return nil // judging the subject reports it
	}
	var images []string
	for _, container := range scc.AllContainers(&pod.Spec) {
		images = append(images, container.Image)
	}
	return images
}

// matchImages keys the given users by the images as the workloads spell them.
func (in *input) matchImages(given kubelet.ImageUsers) kubelet.ImageUsers {
	users := kubelet.ImageUsers{}
	if len(given) == 0 {
		return users
	}
	spellings := map[string][]string{}
	for _, s := range in.subjects {
		for _, image := range in.images(s) {
			key := canonical(image)
			spellings[key] = append(spellings[key], image)
		}
	}
	for _, image := range slices.Sorted(maps.Keys(given)) {
		matches := spellings[canonical(image)]
		if len(matches) == 0 {
			in.notef("--image-user names %s, which no container uses; give the image with its tag or digest", image)
		}
		for _, spelling := range matches {
			users[spelling] = given[image]
		}
	}
	maps.Copy(users, given)
	return users
}

// inspectImages adds to cluster.ImageUsers the images of the pods that are not yet known to start.
// An image that cannot be read stays unknown.
func (in *input) inspectImages(ctx context.Context, cluster podsecurity.Options, inspect func(context.Context, string) (string, error)) error {
	evaluator := podsecurity.NewEvaluator(in.cluster, cluster)
	var images []string
	for _, s := range in.subjects {
		verdict, err := evaluator.EvaluateTemplate(s.template)
		if err != nil {
			return err
		}
		if verdict.Starts != podsecurity.StartsYes {
			images = append(images, in.images(s)...)
		}
	}
	slices.Sort(images)
	images = slices.DeleteFunc(slices.Compact(images), func(image string) bool {
		_, given := cluster.ImageUsers[image]
		return given
	})

	users, faults := make([]string, len(images)), make([]error, len(images))
	var group errgroup.Group
	group.SetLimit(parallelInspections)
	for i, image := range images {
		group.Go(func() error {
			users[i], faults[i] = inspect(ctx, image)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, image := range images {
		if faults[i] != nil {
			in.notef("the user of image %s stays unknown: %v", image, faults[i])
		} else {
			cluster.ImageUsers[image] = users[i]
		}
	}
	return nil
}
