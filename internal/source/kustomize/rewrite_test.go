package kustomize

import (
	"errors"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

func TestRemoteReferences(t *testing.T) {
	for reference, want := range map[string]base{
		"https://git.example/org/repo//config/prod?ref=v1&timeout=9": {"https://git.example/org/repo", "config/prod", "v1"},
		"https://git.example/org/repo/config?version=v1":             {"https://git.example/org/repo", "config", "v1"},
		"https://git.example/a/b/c.git":                              {"https://git.example/a/b/c.git", "", ""},
		"github.com/org/repo/config":                                 {"https://github.com/org/repo", "config", ""},
		"git@git.example:org/repo/config?ref=main":                   {"git@git.example:org/repo", "config", "main"},
		"git@git.example/org/repo/config":                            {"git@git.example:org/repo", "config", ""},
		"https://git.example/org/team/_git/repo/config?ref=v1":       {"https://git.example/org/team/_git/repo", "config", "v1"},
		"file:///srv/git/org/repo?ref=v1":                            {"file:///srv/git/org/repo", "", "v1"},
		"ssh://git@git.example/org/repo":                             {"ssh://git@git.example/org/repo", "", ""},
		"https://github.com/org/repo/releases/download/v1/all.yaml":  {},
		"https://files.example/latest":                               {},
	} {
		if got, isRepository := parseBase(reference); isRepository != (want != base{}) || isRepository && got != want {
			t.Errorf("%s = %+v, %v", reference, got, isRepository)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add("resources: [a.yaml]\ncommonLabels: {a: b}\n")
	f.Add("bases: ['https://git.example/a/b//c']\nconfigMapGenerator: [{name: a, files: ['k=https://files.example/a']}]\n")
	remote := Remote{
		File:       func(string) ([]byte, error) { return nil, nil },
		Repository: func(string, string) (medium.Files, error) { return medium.Files{}, errors.New("absent") },
	}
	f.Fuzz(func(t *testing.T, text string) {
		files := newFileSystem(tree.Tree{FS: fstest.MapFS{}}, remote)
		once, err := files.rewrite(localMount, "kustomization.yaml", []byte(text))
		if err != nil {
			return
		}
		files.fetched = map[string]download{}
		if _, err := files.rewrite(localMount, "kustomization.yaml", once); err == nil && len(files.fetched) > 0 {
			t.Errorf("URLs are left in:\n%s", once)
		}
	})
}
