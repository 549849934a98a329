package chart

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/object"
)

// Helm's errors are plain text. These functions find the file and line in them.

func faultAt(file string, line int, cause string) *manifest.Error {
	return &manifest.Error{Position: object.Position{File: file, Line: line}, Cause: cause}
}

func yamlFault(name string, err error) error {
	text := fmt.Sprint(err)
	if match := regexp.MustCompile(`yaml: line (\d+): (.*)`).FindStringSubmatch(text); match != nil {
		line, _ := strconv.Atoi(match[1])
		return faultAt(name, line, "invalid YAML: "+match[2])
	}
	// The parser gives no number for a fault in the first line.
	if match := regexp.MustCompile(`yaml: ((?:found|did not find|could not find|mapping values) .*)`).FindStringSubmatch(text); match != nil {
		return faultAt(name, 1, "invalid YAML: "+match[1])
	}
	if strings.Contains(text, "into Go value of type") {
		return faultAt(name, 0, "the file must hold a map of keys and values")
	}
	return faultAt(name, 0, text)
}

func loadFault(dir string, err error) error {
	if rest, ok := strings.CutPrefix(err.Error(), "cannot load "); ok {
		name, cause, _ := strings.Cut(rest, ": ")
		return yamlFault(path.Join(dir, name), fmt.Errorf("%s", cause))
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
	if !strings.HasPrefix(text, "parse error") {
		fault.Cause += " (if the chart needs values, pass them with --values or --set)"
	}
	return fault
}
