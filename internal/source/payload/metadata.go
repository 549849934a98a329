package payload

import (
	"fmt"
	"path"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const metadataKind = "cincinnati-metadata-v0"

type metadata struct {
	Kind     string   `json:"kind"`
	Version  string   `json:"version"`
	Previous []string `json:"previous"`
}

// Version returns the version that the payload declares, or "". Faults are left for Load to report.
func Version(t tree.Tree) string {
	var m metadata
	_ = tree.ReadJSON(t, path.Join(dirOf(t), metadataFile), &m)
	return m.Version
}

// readMetadata takes the release's hops, and if need be its name, from release-metadata.
func (l *loader) readMetadata() error {
	name := path.Join(l.dir, metadataFile)
	if !l.Exists(name) {
		return nil
	}
	var metadata metadata
	if err := tree.ReadJSON(l.Tree, name, &metadata); err != nil {
		return err
	}
	if metadata.Kind != metadataKind {
		return fmt.Errorf("%s: kind is %q, but release metadata has kind %q", name, metadata.Kind, metadataKind)
	}
	l.release.Previous = append([]string{}, metadata.Previous...)
	if _, isVersion := history.ParseVersion(l.release.Name); !isVersion && metadata.Version != "" {
		l.release.Name = metadata.Version
	}
	return nil
}

// readImages maps the payload's image names to their references.
func (l *loader) readImages() (map[string]string, error) {
	images := map[string]string{}
	name := path.Join(l.dir, imagesFile)
	if !l.Exists(name) {
		return images, nil
	}
	var stream struct {
		Spec struct {
			Tags []struct {
				Name string `json:"name"`
				From struct {
					Name string `json:"name"`
				} `json:"from"`
			} `json:"tags"`
		} `json:"spec"`
	}
	if err := tree.ReadJSON(l.Tree, name, &stream); err != nil {
		return nil, err
	}
	for _, tag := range stream.Spec.Tags {
		images[tag.Name] = tag.From.Name
	}
	return images, nil
}
