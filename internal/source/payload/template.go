package payload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
)

// PlaceholderImage stands for the release image when none is given. It is the
// same in every release, so that it never looks like a change.
const PlaceholderImage = "release-image"

// isOwnFile recognises the operator's own files where they are mixed with the others.
func isOwnFile(name string) bool {
	lane, ok := cvo.LaneOf(name)
	return ok && lane.Component == "cluster-version-operator"
}

type templateValues struct {
	ReleaseImage, ClusterProfile string
	Images                       map[string]string
}

// render expands one of the operator's own files. No other file is a template.
func (l *loader) render(name string, data []byte) ([]byte, error) {
	data = manifest.UTF8(data)
	if !bytes.Contains(data, []byte("{{")) {
		return data, nil
	}
	values := templateValues{ReleaseImage: cmp.Or(l.options.ReleaseImage, PlaceholderImage), ClusterProfile: l.options.profile()}
	if bytes.Contains(data, []byte(".Images")) {
		var err error
		if values.Images, err = l.readImages(); err != nil {
			return nil, err
		}
	}
	out, err := expand(name, string(data), values)
	if err != nil {
		return nil, fmt.Errorf(`%s; the cluster-version operator's own files are Go templates, so write literal braces as {{"{{"}}`,
			strings.TrimPrefix(err.Error(), "template: "))
	}
	return out, nil
}

func expand(name, text string, values templateValues) ([]byte, error) {
	parsed, err := template.New(name).Parse(text)
	if err != nil {
		return nil, err
	}
	if loop := findLoop(parsed.Root); loop != nil {
		location, _ := parsed.ErrorContext(loop)
		return nil, fmt.Errorf("%s: range and template actions are not supported", location)
	}
	var out limitedBuffer
	if err := parsed.Execute(&out, values); errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if err != nil {
		return nil, err
	}
	return out.data, nil
}

// findLoop returns an action that could run without end, which no payload needs.
func findLoop(list *parse.ListNode) parse.Node {
	if list == nil {
		return nil
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.RangeNode, *parse.TemplateNode:
			return node
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		default:
			continue
		}
		if loop := cmp.Or(findLoop(branch.List), findLoop(branch.ElseList)); loop != nil {
			return loop
		}
	}
	return nil
}

var errTooLarge = errors.New("expands past the limit of 64 MiB per manifest file")

type limitedBuffer struct{ data []byte }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > manifest.MaxFileSize {
		return 0, errTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
