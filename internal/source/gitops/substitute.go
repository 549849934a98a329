package gitops

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// gap is something that cannot be had.
type gap struct {
	finding.Unread
	// standIn, if set, took its place. The gap matters only where that ends up in what is deployed.
	standIn string
	// sealed is its encrypted form, by which a change to it still shows.
	sealed string
}

func standInFor(name string) string {
	return "unread-" + strings.Trim(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(name)), "-")
}

// reference names a ConfigMap or Secret, in substituteFrom or valuesFrom.
type reference struct {
	Kind, Name            string
	Optional              bool
	ValuesKey, TargetPath string
	Literal               bool
}

// contents is the data of a ConfigMap or Secret.
type contents struct {
	id object.ID
	// resource is nil if the repository has none.
	resource *resource
	data     map[string]string
	// why, if set, says why none of it can be read, and sealed then holds what the repository has in its place.
	why, sealed string
}

const (
	sopsMark     = "ENC[AES256_GCM,"
	whyEncrypted = "it is encrypted"
)

// contentsOf reads what a resource refers to. An optional object that nothing in the repository makes has no data.
func (s *snapshot) contentsOf(from *resource, ref reference, into reads) (contents, error) {
	c := contents{id: object.ID{Kind: ref.Kind, Namespace: from.Object.Namespace(), Name: ref.Name}}
	found, err := s.find(from, c.id, into)
	if err != nil {
		return c, err
	}
	if found == nil {
		if maker := s.makerOf(c.id); maker != nil {
			into[maker.File] = true
			c.why, c.sealed = fmt.Sprintf("only the cluster has it, from the %s in %s", maker.Object.Kind(), maker.File), finding.Text(maker.Object["spec"])
		} else if !ref.Optional {
			c.why = "the repository does not hold it"
		}
		return c, nil
	}
	c.resource, c.data = found, found.Object.TextMap("data")
	for key, text := range c.data {
		if decoded, err := base64.StdEncoding.DecodeString(text); ref.Kind == "Secret" && err == nil {
			c.data[key] = string(decoded)
		}
	}
	maps.Copy(c.data, found.Object.TextMap("stringData"))
	return c, nil
}

// makerOf returns the manifest from which a controller makes a Secret; nil if there is none.
func (s *snapshot) makerOf(id object.ID) *manifest.Doc {
	for _, name := range s.mentioning(id.Kind, id.Name) {
		for _, doc := range s.files[name].docs(name) {
			o := doc.Object
			made := cmp.Or(o.Text("spec", "target", "name"), o.Text("spec", "destination", "name"), o.Name())
			if o.Kind() != id.Kind && strings.HasSuffix(o.Kind(), id.Kind) && made == id.Name {
				return &doc
			}
		}
	}
	return nil
}

// substituted returns a built object with its variables filled in, as postBuild does.
func (s *snapshot) substituted(u unit, b *build, doc manifest.Doc) *resource {
	r := &resource{Doc: doc, unit: u, reads: b.readsOf(u), files: b.files}
	if u.owner == nil {
		return r
	}
	r.gaps = slices.Clone(u.owner.gaps)
	const mark = kustomizeGroup + "/substitute"
	if doc.Object.Annotation(mark) == "disabled" || doc.Object.Label(mark) == "disabled" || !strings.Contains(finding.Text(doc.Object), "${") {
		return r
	}
	// The objects that hold the variables may use some themselves.
	key := "variables of " + strings.Join(u.chain(), " ")
	if !s.resolving[key] {
		s.resolving[key] = true
		defer delete(s.resolving, key)
		r.err = s.substitute(r)
	}
	return r
}

func (s *snapshot) substitute(r *resource) error {
	spec, err := specOf[kustomizationSpec](r.unit.owner)
	if err != nil {
		return err
	}
	variables, holders := map[string]string{}, map[string]contents{}
	var missing *contents
	for _, ref := range spec.PostBuild.SubstituteFrom {
		c, err := s.contentsOf(r.unit.owner, ref, r.reads)
		if err != nil {
			return err
		}
		if c.why != "" {
			missing = &c
		}
		for name, value := range c.data {
			variables[name], holders[name] = value, c
		}
	}
	maps.Copy(variables, spec.PostBuild.Substitute)
	if len(variables) == 0 && missing == nil {
		return nil
	}
	text, err := yaml.Marshal(r.Object)
	if err != nil {
		return err
	}
	filled, err := envsubst.Eval(string(text), func(name string) (string, bool) {
		value, known := variables[name]
		g := gap{Unread: finding.Unread{What: "the variable " + name}, standIn: standInFor(name)}
		switch {
		case strings.Contains(value, sopsMark):
			g.Why, g.sealed = fmt.Sprintf("it is encrypted in %s", holders[name].id), value
		case !known && missing != nil:
			g.Why, g.sealed = fmt.Sprintf("it may be in %s, and %s", missing.id, missing.why), missing.sealed
		default:
			if holders[name].id.Kind == "Secret" {
				r.secrets = append(r.secrets, value)
			}
			return strings.ReplaceAll(value, "\n", ""), true
		}
		r.gaps = append(r.gaps, g)
		return g.standIn, true
	})
	parsed, parseErr := manifest.Parse("", []byte(filled))
	// Either error may quote a value.
	if err != nil || parseErr != nil || len(parsed.Docs) != 1 {
		return history.Broken(r.errorf(nil, "Flux cannot fill in the variables of %s; write a $ that starts none as $$", r.Object.ID()))
	}
	r.Object = parsed.Docs[0].Object
	return nil
}
