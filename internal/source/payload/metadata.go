package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/object"
)

const metadataKind = "cincinnati-metadata-v0"

// readMetadata takes the release's hops, and if need be its name, from release-metadata.
func (l *loader) readMetadata() error {
	name := path.Join(l.dir, metadataFile)
	if !l.Exists(name) {
		return nil
	}
	var metadata struct {
		Kind     string   `json:"kind"`
		Version  string   `json:"version"`
		Previous []string `json:"previous"`
	}
	if err := l.readJSON(name, &metadata); err != nil {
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
	if err := l.readJSON(name, &stream); err != nil {
		return nil, err
	}
	for _, tag := range stream.Spec.Tags {
		images[tag.Name] = tag.From.Name
	}
	return images, nil
}

func (l *loader) readJSON(name string, into any) error {
	data, err := l.ReadFile(name)
	if err != nil {
		return err
	}
	if data, err = manifest.UTF8(data); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err = json.Unmarshal(data, into); err == nil {
		return nil
	}
	offset, cause := int64(0), err.Error()
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset, cause = syntax.Offset, "not valid JSON: "+cause
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, cause = mismatch.Offset, fmt.Sprintf("a JSON %s does not belong here", mismatch.Value)
	}
	line := 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n"))
	return &manifest.Error{Position: object.Position{File: name, Line: line}, Cause: cause}
}
