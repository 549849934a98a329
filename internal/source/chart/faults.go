package chart

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Helm's errors are plain text. These functions find the file and line in them.

func faultAt(file string, line int, cause string) *manifest.Error {
	return &manifest.Error{Position: object.Position{File: file, Line: line}, Cause: cause}
}

// yamlFault explains a file that Helm could not parse. Helm's own message may quote a value, such as a password.
func yamlFault(name string, data []byte, err error) error {
	if err := manifest.Check(name, data); err != nil {
		return err
	}
	if _, mismatch, ok := strings.Cut(err.Error(), "json: cannot unmarshal "); ok && strings.Contains(mismatch, "struct field") {
		return faultAt(name, 0, "cannot read this "+mismatch)
	}
	return faultAt(name, 0, "the file must hold a map of keys and values, in UTF-8, with each value of the type that its !!tag says")
}

func loadFault(dir string, files []file, err error) error {
	for _, f := range files {
		if strings.HasPrefix(err.Error(), "cannot load "+f.Name+": ") {
			return yamlFault(path.Join(dir, f.Name), f.Data, err)
		}
	}
	return faultAt(path.Join(dir, metadataFile), 0, strings.TrimPrefix(err.Error(), "validation: "))
}

// templateFault points at the innermost template that the engine's error names.
func templateFault(err error, paths map[string]string) error {
	text := err.Error()
	var fault *manifest.Error
	for _, match := range regexp.MustCompile(`([^\s(]+?):(\d+)(?::\d+)?\)?:?`).FindAllStringSubmatchIndex(text, -1) {
		if file, ok := paths[text[match[2]:match[3]]]; ok {
			line, _ := strconv.Atoi(text[match[4]:match[5]])
			fault = faultAt(file, line, strings.Join(strings.Fields(text[match[1]:]), " "))
		}
	}
	if fault == nil {
		return fmt.Errorf("the chart does not render: %w", err)
	}
	// No value mends a template's syntax, a wrong call, a helper that is missing, or a field that only Helm 2 had.
	if regexp.MustCompile(`^parse error|wrong number of args for |can't give argument to non-function|associated with template|not defined$|can't evaluate field TillerVersion`).MatchString(text) {
		return history.Broken(fault)
	}
	fault.Cause += history.ValuesAdvice
	if strings.HasPrefix(text, "execution error at") {
		return &history.GuardError{Err: fault}
	}
	return fault
}
