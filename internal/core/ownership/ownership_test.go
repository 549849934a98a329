package ownership

import (
	"fmt"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

const service = `
apiVersion: v1
kind: Service
metadata:
  name: web
  labels: {a: "1", b: "2", unowned: "3"}
  managedFields:
  - manager: creator
    operation: Update
    time: "2020-01-01T00:00:00Z"
    fieldsV1:
      f:metadata: {f:labels: {".": {}, f:a: {}, f:b: {}}}
      f:spec:
        f:selector: {}
        f:ports: {'k:{"port":80,"protocol":"TCP"}': {".": {}, f:port: {}, f:name: {}}}
  - {manager: applier, operation: Apply, time: "2021-01-01T00:00:00Z", fieldsV1: {f:metadata: {f:labels: {f:b: {}}}}}
  - {manager: emptied, operation: Update, fieldsV1: {f:metadata: {f:labels: {}}}}
  - {manager: broken, operation: Update, fieldsV1: 7}
spec:
  selector: {app: web}
  ports: [{port: 80, protocol: TCP, name: http}]
`

func TestWriters(t *testing.T) {
	for _, test := range []struct {
		name string
		path object.Path
		want string
	}{
		{"one owner", object.Path{"metadata", "labels", "a"}, "[creator]"},
		{"shared, newest first", object.Path{"metadata", "labels", "b"}, "[applier creator]"},
		{"owning a map is not owning its keys", object.Path{"metadata", "labels", "unowned"}, "[]"},
		{"inside an atomic value", object.Path{"spec", "selector", "app"}, "[creator]"},
		{"a keyed item", object.Path{"spec", "ports", "port=80,protocol=TCP"}, "[creator]"},
		{"another item", object.Path{"spec", "ports", "port=81,protocol=TCP"}, "[]"},
	} {
		var managers []string
		for _, writer := range Writers(testenv.Object(t, service), test.path) {
			managers = append(managers, writer.Manager)
		}
		if got := fmt.Sprint(managers); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestSolePathsLeaveOutSharedFields(t *testing.T) {
	o := testenv.Object(t, service)
	const want = "[metadata.labels.a spec.ports[port=80,protocol=TCP].name spec.ports[port=80,protocol=TCP].port]"
	if got := fmt.Sprint(Entries(o)[0].SolePaths(o)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestClaim(t *testing.T) {
	const head = `{"apiVersion":"v1",`
	live := testenv.Object(t, `{apiVersion: v1, kind: Secret, metadata: {name: s, uid: u, labels: {mine: a, theirs: b}}, data: {k: dg==, other: dw==}}`)
	for _, test := range []struct {
		name           string
		live, manifest object.Object
		want           string
	}{
		{
			"live values of the manifest's fields", live,
			testenv.Object(t, `{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {mine: new, absent: c}}, stringData: {k: x}}`),
			head + `"data":{"k":"dg=="},"kind":"Secret","metadata":{"labels":{"mine":"a"},"name":"s"}}`,
		},
		{"the body, with no manifest", live, nil, head + `"data":{"k":"dg==","other":"dw=="},"kind":"Secret","metadata":{"name":"s"}}`},
		{"the labels, with no body", live.Without("data"), nil, head + `"kind":"Secret","metadata":{"labels":{"mine":"a","theirs":"b"},"name":"s"}}`},
	} {
		if got := finding.Text(Claim(test.live, test.manifest)); got != test.want {
			t.Errorf("%s: got %s", test.name, got)
		}
	}
}
