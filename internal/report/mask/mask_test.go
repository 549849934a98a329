package mask

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func parse(t *testing.T, text string) (o object.Object) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

func fromCluster(objects ...object.Object) *Mask {
	m := &Mask{}
	m.AddCluster(objects...)
	return m
}

func TestFieldsThatAreMasked(t *testing.T) {
	// X marks what is hidden.
	for _, text := range []string{
		`{"kind":"Pod","spec":{"containers":[{"args":["X"],"command":["X"],"env":[{"name":"A","value":"X"},{"name":"B","value":""}],"image":"web"}]}}`,
		`{"kind":"Pod","spec":{"containers":[{"env":[{"name":"A","valueFrom":{"secretKeyRef":{"key":"k","name":"db"}}}]}]}}`,
		`{"kind":"Pod","probe":{"exec":{"command":["X"]},"httpGet":{"httpHeaders":[{"name":"Authorization","value":"X"}]}}}`,
		`{"apiVersion":"v1","binaryData":{"b":"X"},"data":{"a":"X"},"kind":"ConfigMap"}`,
		`{"kind":"Database","spec":{"env":{"A":"X"},"extraArgs":["X"],"replicas":3}}`,
		`{"kind":"Pod","metadata":{"labels":{"command":"a","env":"prod"}},"spec":{"nodeSelector":{"args":"b"}}}`,
		`{"kind":"ConfigMap","metadata":{"annotations":{"` + object.LastApplied + `":"{\"data\":{\"a\":\"X\"}}"}}}`,
		`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","spec":{"properties":{"env":{"type":"array"}}}}`,
	} {
		input := strings.ReplaceAll(text, "X", "private")
		o := parse(t, input)
		if got, want := finding.Text(Apply(fromCluster(), o)), strings.ReplaceAll(text, "X", Hidden); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if finding.Text(o) != input {
			t.Errorf("the original became %s", finding.Text(o))
		}
		if got := finding.Text(Apply(&Mask{}, o)); got != input {
			t.Errorf("with no cluster and no values: %s", got)
		}
	}
}

func TestASecretsValueIsHiddenWhereverAChartPutsIt(t *testing.T) {
	m := &Mask{Show: true}
	m.AddSecrets("correcthorse")
	o := parse(t, `{"apiVersion":"v1","kind":"Service","metadata":{"annotations":{"a":"db://u:correcthorse@host","b":"Y29ycmVjdGhvcnNl"}}}`)
	got := finding.Text(Apply(m, o)) + Apply(m, finding.Finding{Error: "correcthorse is too short"}).Error
	if strings.Contains(got, "correcthorse") || strings.Contains(got, "Y29y") || !strings.Contains(got, "@host") {
		t.Error(got)
	}
}

func TestShowNeverShowsASecret(t *testing.T) {
	m := fromCluster()
	m.Show = true
	got := finding.Text(Apply(m, []object.Object{
		parse(t, `{"apiVersion":"v1","kind":"Secret","data":{"a":"c2VjcmV0"}}`), parse(t, `{"apiVersion":"v1","kind":"ConfigMap","data":{"a":"shown"}}`),
	}))
	if strings.Contains(got, "c2VjcmV0") || !strings.Contains(got, "shown") {
		t.Error(got)
	}
}

func TestEveryPartOfAFinding(t *testing.T) {
	id := object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "postgres"}
	path := object.Path{"spec", "template", "spec", "containers", "name=db", "env", "name=PASSWORD", "value"}
	for _, value := range []string{"postgres", "1234", `it's "odd" <&>`, "two\nlines"} {
		of := func(value string) finding.Finding {
			return finding.Finding{
				Key: "123456789012", ID: id, Path: path, Value: value, FreshValue: "own",
				Details:      []finding.Detail{{Path: path[:7], Value: map[string]any{"name": "PASSWORD", "value": value}}},
				Error:        "Invalid value: " + finding.Text(value),
				Consequences: []finding.Consequence{{Message: "it reads " + finding.Text(value)}},
				Fix:          finding.Fix{Summary: "Set it to " + finding.Text(value) + ".", Edit: &finding.Edit{Path: path, Value: value}},
			}
		}
		f, want := of(value), of(Hidden)
		f.Fix.Command = finding.Kubectl("patch", id, "--patch="+finding.Text(map[string]any{"value": value}))
		want.Fix.Summary += " The command holds a hidden value; --show-values prints it."
		m := fromCluster()
		m.AddSource(Source{Objects: []object.Object{parse(t, `{"kind":"ConfigMap","data":{"a":"own"}}`)}})
		if got := Apply(m, &finding.Report{Findings: []finding.Finding{f}}).Findings[0]; finding.Text(got) != finding.Text(want) {
			t.Errorf("got  %s\nwant %s", finding.Text(got), finding.Text(want))
		}
	}
}

func TestMessages(t *testing.T) {
	m := fromCluster(parse(t, `{"kind":"ConfigMap","data":{"url":"db://app:pw@db","mode":"cluster"}}`))
	m.AddValues(map[string]any{"password": "swordfish", "token": "*tok3n-1", "pin": float64(12345678), "tag": "1.10.0", "name": "shop-prod"})
	m.AddSource(Source{Objects: []object.Object{parse(t, `{"kind":"Service","metadata":{"name":"shop-prod-web"}}`)}})
	for message, want := range map[string]string{
		`cannot reach db://app:pw@db from this cluster`:        `cannot reach (hidden) from this cluster`,
		`Invalid value: "cluster"`:                             `Invalid value: "(hidden)"`,
		`swordfish is weak, says swordfish/templates/a`:        `(hidden) is weak, says swordfish/templates/a`,
		`unknown anchor 'tok3n-1', c3dvcmRmaXNo 12345678`:      `unknown anchor '(hidden)', (hidden) (hidden)`,
		`release 1.10.0 drops Service shop-prod-web`:           `release 1.10.0 drops Service shop-prod-web`,
		`{"args":["a","b"],"env":[{"name":"A","value":"c"}]}`:  `{"args":["(hidden)","(hidden)"],"env":[{"name":"A","value":"(hidden)"}]}`,
		`Args:[]string{"a", "b"}, EnvVar{Name:"A", Value:"c"}`: `Args:[]string{"(hidden)", "(hidden)"}, EnvVar{Name:"A", Value:"(hidden)"}`,
		`exec: "run --key=k": not found`:                       `exec: "(hidden)": not found`,
	} {
		if got := Apply(m, message); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestChartValuesInAResult(t *testing.T) {
	m := &Mask{}
	m.AddValues(map[string]any{"password": "pw"})
	result := struct{ Values map[string]any }{map[string]any{"password": "pw", "mode": "ha", "on": true}}
	if got := finding.Text(Apply(m, result).Values); got != `{"mode":"ha","on":true,"password":"(hidden)"}` {
		t.Error(got)
	}
}
