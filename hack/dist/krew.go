package main

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

type krewPlugin struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            krewSpec          `json:"spec"`
}

type krewSpec struct {
	Version          string         `json:"version"`
	Homepage         string         `json:"homepage"`
	ShortDescription string         `json:"shortDescription"`
	Description      string         `json:"description"`
	Platforms        []krewPlatform `json:"platforms"`
}

type krewPlatform struct {
	Selector metav1.LabelSelector `json:"selector"`
	URI      string               `json:"uri"`
	SHA256   string               `json:"sha256"`
	Bin      string               `json:"bin"`
	Files    []krewFile           `json:"files"`
}

type krewFile struct {
	From string `json:"from"`
	To   string `json:"to"`
}

func krewManifest(version, url string, platforms []platform) ([]byte, error) {
	plugin := krewPlugin{
		TypeMeta: metav1.TypeMeta{APIVersion: "krew.googlecontainertools.github.com/v1alpha2", Kind: "Plugin"},
		Metadata: metav1.ObjectMeta{Name: "vestige"},
		Spec: krewSpec{
			Version: version, Homepage: "https://github.com/vestige-k8s/vestige",
			ShortDescription: "Find and remove what upgrades leave behind",
			Description: "Replays the upgrade history of manifests, charts and operators offline, audits clusters\n" +
				"for what old releases left in them, and repairs it.\n",
		},
	}
	for _, p := range platforms {
		plugin.Spec.Platforms = append(plugin.Spec.Platforms, krewPlatform{
			Selector: metav1.LabelSelector{MatchLabels: map[string]string{"os": p.os, "arch": p.arch}},
			URI:      strings.TrimSuffix(url, "/") + "/" + p.file, SHA256: p.sha256, Bin: p.executable("vestige"),
			Files: []krewFile{{p.executable("vestige"), "."}, {"LICENSE", "."}, {"THIRD_PARTY_LICENSES", "."}},
		})
	}
	return yaml.Marshal(plugin)
}
