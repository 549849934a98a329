package dump

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/rule"
)

const (
	noRange = `Error creating: pods "cart-59c7-" is forbidden: error fetching namespace "shop": unable to find annotation openshift.io/sa.scc.uid-range`
	asRoot  = "container has runAsNonRoot and image will run as root"

	podTable = `NAME          READY   STATUS                       RESTARTS      AGE
cart-59c7-a   0/1     CreateContainerConfigError   0             9m
db-0          0/1     Init:CrashLoopBackOff        4 (31s ago)   9m
web-1         1/1     Running                      0             2d
`
	eventTable = `LAST SEEN   TYPE      REASON         OBJECT                 MESSAGE
5m          Warning   FailedCreate   replicaset/cart-59c7   ` + noRange + `
90s         Warning   FailedCreate   replicaset/cart-59c7   ` + noRange + `
1m          Warning   Failed         pod/cart-59c7-a        Error: ` + asRoot + "\n"
	namespaceYAML = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n  labels:\n    openshift.io/run-level: \"1\"\n"
	session       = "$ oc get pods -n shop\n" + podTable + "[me@host ~]$ oc -n shop get events\n" + eventTable + "me@host:~$ oc get ns shop -o yaml\n" + namespaceYAML

	described = `Name:         shop
Labels:       kubernetes.io/metadata.name=shop
              openshift.io/run-level=0
Annotations:  openshift.io/sa.scc.mcs: s0:c26,c5
Status:       Active

No resource quota.


Name:           cart-59c7-a
Namespace:      shop
Annotations:    <none>
Status:         Pending
Controlled By:  ReplicaSet/cart-59c7
Containers:
  cart:
    Image:       cart:1
    State:       Waiting
      Reason:    CreateContainerConfigError
    Last State:  Terminated
      Reason:    Error
    Environment:
      TOKEN:  hunter2
Events:
  Type     Reason  Age              From     Message
  ----     ------  ----             ----     -------
  Warning  Failed  1m (x4 over 3m)  kubelet  Error: ` + asRoot + `

Name:         cart-59c7
Namespace:    shop
Pods Status:  0 Running / 1 Waiting / 0 Succeeded / 0 Failed
Events:
  Type     Reason        Age               From                   Message
  ----     ------        ----              ----                   -------
  Warning  FailedCreate  4m (x15 over 6m)  replicaset-controller  ` + noRange + "\n"
)

// hitsIn returns what the rules that read pasted text make of it.
func hitsIn(t *testing.T, text string) []string {
	t.Helper()
	s, err := fromText(t, text)
	if err != nil || len(s.Unread) > 0 {
		t.Fatalf("%v %v\n%s", err, s, text)
	}
	var hits []string
	rules := rule.Named(rule.ContainerFailing, rule.UIDRangeLate, rule.SCCBypassed, rule.PodBypassed, rule.OperatorDegraded)
	for _, hit := range rule.Run(&rule.Cluster{Objects: s.Objects, Snapshot: s}, rules...) {
		if hit.Rule == rule.SCCBypassed || hit.Rule == rule.PodBypassed {
			hit.Message = hit.Rule
		}
		hits = append(hits, fmt.Sprintf("%s: %s", hit.Subject, hit.Message))
	}
	slices.Sort(hits)
	return hits
}

func TestAPastedSessionReadsTheSameHoweverItWasCopied(t *testing.T) {
	want := []string{
		"Namespace shop: pods of ReplicaSet cart-59c7 were refused 2 times for want of a UID range, a delay of at least 3m30s",
		"Namespace shop: scc-bypassed",
		"Pod shop/cart-59c7-a: a container of pod cart-59c7-a waits in CreateContainerConfigError: " + asRoot,
		"Pod shop/db-0: a container of pod db-0 waits in CrashLoopBackOff",
	}
	replace := func(pattern, with string) string { return regexp.MustCompile(pattern).ReplaceAllString(session, with) }
	for name, text := range map[string]string{
		"as printed":       session,
		"CRLF":             strings.ReplaceAll(session, "\n", "\r\n"),
		"quoted":           replace(`(?m)^`, "> "),
		"indented":         replace(`(?m)^`, "    "),
		"spaces collapsed": replace(`(\S) +`, "$1 "),
		"tabs":             replace(`(\S)  +`, "$1\t"),
		"no-break spaces":  strings.ReplaceAll(session, "  ", "\u00a0 "),
		"colours":          replace(`Warning|Running`, "\x1b[31m$0\x1b[0m"),
		"without headers":  replace(`(?m)^(NAME|LAST SEEN) .*\n`, ""),
		"root's prompt":    replace(`(?m)^.*\$ oc`, "# oc"),
		"in a report":      "Description of problem:\nNothing starts.\n\n```console\n" + session + "```\n\nPlease advise.\n",
		"a wrapped line":   strings.ReplaceAll(session, " unable to", "\nunable to"),
		"twice":            session + session,
	} {
		if got := hitsIn(t, text); !slices.Equal(got, want) {
			t.Errorf("%s:\n%s", name, strings.Join(got, "\n"))
		}
	}
}

func TestOtherPastedForms(t *testing.T) {
	for text, want := range map[string][]string{
		described: {
			"Namespace shop: pods of ReplicaSet cart-59c7 were refused 15 times for want of a UID range, a delay of at least 2m0s",
			"Namespace shop: scc-bypassed",
			"Pod shop/cart-59c7-a: pod-admitted-in-bypass",
			"ReplicaSet shop/cart-59c7: container cart of pod cart-59c7-a waits in CreateContainerConfigError: " + asRoot,
		},
		"First                  Last                   Count   Message\n2024-01-02T03:00:00Z   2024-01-02T03:01:00Z   9       " + noRange: {
			"Namespace shop: pods of cart-59c7 were refused 9 times for want of a UID range, a delay of at least 1m0s from 2024-01-02T03:00:00Z",
		},
		"NAME   VERSION   AVAILABLE   PROGRESSING   DEGRADED   SINCE   MESSAGE\ndns    4.9.0     True        False         False      2d\n" +
			"etcd             True        False         True       5m      no quorum\n": {"ClusterOperator etcd: it is Degraded: no quorum"},
		"$ oc get ns shop -o json\n{\n  \"apiVersion\": \"v1\", \"kind\": \"Namespace\",\n  \"metadata\": {\"name\": \"shop\", \"labels\": {\"openshift.io/run-level\": \"1\"}}\n}\n$ \n": {
			"Namespace shop: scc-bypassed",
		},
		// A table in a value is no table.
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: notes}\ndata:\n  notes: |\n    " + strings.ReplaceAll(podTable, "\n", "\n    "): nil,
	} {
		if got := hitsIn(t, text); !slices.Equal(got, want) {
			t.Errorf("%s\ngives\n%s", text, strings.Join(got, "\n"))
		}
	}
}

func TestWhatAPasteDoesNotShowIsNamedByItsLine(t *testing.T) {
	s, err := fromText(t, podTable+"db-1   0/1\n$ oc get events\nError from server (Forbidden): no\n$ oc get nodes\nNAME   STATUS   ROLES\na      Ready    worker\n")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(s.Unread, s.Unknown); len(s.Unread) != 2 || !regexp.MustCompile(`input:5 .*input:7 .*from line 9 `).MatchString(got) {
		t.Error(got)
	}
	if _, err := fromText(t, "$ oc get pods\n"+podTable+"$ oc get ns -o yaml\nkind: Namespace\nmetadata: a: b\n"); err == nil || !strings.Contains(err.Error(), "input:8") {
		t.Errorf("broken YAML: %v", err)
	}
}

func FuzzPasted(f *testing.F) {
	for _, text := range []string{session, described, podTable, eventTable} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := fromText(t, "$ oc get all\n"+text)
		if err != nil {
			return
		}
		for id := range s.Objects {
			if id.Kind == "" || id.Name == "" {
				t.Errorf("kept %#v", id)
			}
		}
		rule.Run(&rule.Cluster{Objects: s.Objects, Snapshot: s}, rule.Named(rule.ContainerFailing, rule.UIDRangeLate, rule.OperatorDegraded)...)
	})
}
