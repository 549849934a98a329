package rule_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// app is a workload whose three lists of fields are in flow style.
type app struct{ kind, name, image, spec, pod, container string }

func (a app) String() string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: shop} },\n"+
		"  template: {metadata: {labels: {app: shop} }, spec: {containers: [{name: main, image: %q, %s}], %s} }, %s} }\n",
		a.kind, a.name, a.image, a.container, a.pod, a.spec)
}

const (
	dataMount = "volumeMounts: [{name: data, mountPath: /data}], "
	perPod    = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } } }], "
	recreate  = "strategy: {type: Recreate}"
)

func db(name, image, pod, container string) string {
	return app{"StatefulSet", name, image, perPod, pod, container}.String()
}

func web(image, spec, pod, container string) string {
	return app{"Deployment", "web", image, spec, pod, container}.String()
}

func onClaim(name string) string {
	return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + name + "} }], "
}

func mountAt(path, subPath string) string {
	return fmt.Sprintf("volumeMounts: [{name: data, mountPath: %s, subPath: %q}], ", path, subPath)
}

func doc(kind, metadata, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: %s, metadata: {name: %s}, %s}\n", kind, metadata, rest)
}

func keptClaim(name string) string {
	return doc("PersistentVolumeClaim", name+", annotations: {helm.sh/resource-policy: keep}", "spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi} } }")
}

func initContainer(command string) string {
	return "initContainers: [{name: first, image: busybox, command: [sh, -c, " + command + "], " + dataMount + "}], "
}

func example(id string) rule.Rule {
	r, _ := rule.Find(id)
	return r
}

// summary reads like "high data-stranded db edit", and ends with "?" if the finding is uncertain.
func summary(findings []finding.Finding) string {
	var lines []string
	for _, f := range findings {
		if !f.FromHopRule() {
			continue
		}
		line := fmt.Sprint(f.Severity, " ", f.Type, " ", f.Name)
		if f.Fix.Edit != nil {
			line += " edit"
		}
		if f.Uncertain {
			line += "?"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

type hopCase struct{ name, before, after, want string }

func runHopCases(t *testing.T, cases []hopCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := summary(upgrade(t, c.before, c.after)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestHopsThatMoveOrKeepData(t *testing.T) {
	plain, wiki := db("db", "store:1.0", "", dataMount), func(pod, container string) string { return web("wiki:1.0", recreate, pod, container) }
	pages, postgres := keptClaim("pages"), func(tag, pod, container string) string { return db("db", "postgres:"+tag, pod, container) }
	asUser := func(fields string) string { return "securityContext: {" + fields + "}, " }
	runHopCases(t, []hopCase{
		{"a renamed StatefulSet", plain, db("db2", "store:1.0", "", dataMount), "high data-stranded db2 edit"},
		{"one that others call by its new name", plain, db("db2", "store:1.0", "", dataMount) + doc("ConfigMap", "c", "data: {host: db2-0}"), "high data-stranded db2"},
		{"another program on the same folder", plain, db("next", "other:1.0", "", dataMount), "high data-stranded next edit?"},
		{"an unrelated newcomer", plain, db("scanner", "scanner:1.0", "", mountAt("/cache", "")), ""},
		{"a Deployment that takes the claim over", plain, web("store:1.0", recreate, onClaim("data-db-0"), dataMount), ""},
		{"a claim template in place of a given claim", app{"StatefulSet", "db", "store:1.0", "", onClaim("given"), dataMount}.String(), plain, "high data-stranded db"},
		{"an emptyDir in its place", pages + wiki(onClaim("pages"), dataMount), wiki("volumes: [{name: data, emptyDir: {} }]", dataMount), "high data-stranded web"},
		{"a claim that nothing mounts", pages + wiki(onClaim("pages"), dataMount), pages + wiki("", ""), "high data-stranded web"},
		{"a claim that is dropped with its use", pages + wiki(onClaim("pages"), dataMount), wiki("", ""), ""},
		{"a new subPath", plain, db("db", "store:1.0", "", mountAt("/data", "v2")), "high data-stranded db edit"},
		{"one that an init container fills", plain, db("db", "store:1.0", initContainer("mv /data/* /data/v2"), mountAt("/data", "v2")), ""},
		{"a subPath at its own place", plain, db("db", "store:1.0", "", mountAt("/data/db", "db")), ""},
		{"a mount that moves up", db("db", "store:1.0", "", mountAt("/data/db", "")), plain, "high data-stranded db edit?"},
		{"one that the program follows", plain, db("db", "store:1.0", "", mountAt("/data/db", "")+"args: [--dir=/data/db]"), ""},
		{"a mount that moves elsewhere", plain, db("db", "store:1.0", "", mountAt("/var/lib/store", "")), ""},
		{
			"another PGDATA", postgres("16", "", mountAt("/var/lib/postgresql/data", "")),
			postgres("16", "", mountAt("/var/lib/postgresql/data", "")+"env: [{name: PGDATA, value: /var/lib/postgresql/data/pg}]"), "high data-stranded db",
		},
		{"a random StatefulSet", db(`"db-{{ randNumeric 3 }}"`, "store:1.0", "", dataMount), db(`"db-{{ randNumeric 3 }}"`, "store:1.0", "", dataMount), "high data-stranded db-123"},

		{"a first user", plain, db("db", "store:1.0", asUser("runAsUser: 5"), dataMount), "medium data-unreadable db edit?"},
		{"a user that is only written down", db("db", "store:1.0", asUser("runAsNonRoot: true"), dataMount), db("db", "store:1.0", asUser("runAsUser: 5"), dataMount), ""},
		{"a chown", plain, db("db", "store:1.0", asUser("runAsUser: 5")+initContainer("chown -R 5 /data"), dataMount), ""},
		{
			"an fsGroup in place of a chown", db("db", "store:1.0", initContainer("chown -R app /data"), dataMount),
			db("db", "store:1.0", asUser("runAsUser: 5, fsGroup: 5"), dataMount), "low data-unreadable db?",
		},
		{"PostgreSQL without its chmod", postgres("16", initContainer("chmod 700 /data"), dataMount), postgres("16", "", dataMount), "low data-unreadable db?"},
		{"a major of PostgreSQL", postgres("15.4-alpine", "", dataMount), postgres("16.1-alpine", "", dataMount), "medium data-unreadable db edit?"},
		{"one with pg_upgrade", postgres("15.4", "", dataMount), postgres("16.1", initContainer("pg_upgrade"), dataMount), ""},
		{"the next MongoDB", db("db", "mongo:4.4.2", "", dataMount), db("db", "mongo:5.0.1", "", dataMount), ""},
		{"a skipped MongoDB", db("db", "mongo:4.4.2", "", dataMount), db("db", "mongo:6.0.1", "", dataMount), "medium data-unreadable db edit?"},
	})
}

func TestHopsThatChangeWhatPodsRead(t *testing.T) {
	config := func(value string) string { return doc("ConfigMap", "c", "data: {read: "+value+", other: x}") }
	const volume, whole, oneKey = "volumes: [{name: data, configMap: {name: c} }], ", dataMount, "env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: other} } }]"
	reading := func(name, pod, container, want string) hopCase {
		return hopCase{name, config("a") + web("web:1", "", pod, container), config("b") + web("web:1", "", pod, container), want}
	}
	drawn := func(key, draw string) string {
		return doc("Secret", "s", "stringData: {"+key+": {{ "+draw+" | quote }} }")
	}
	const fromSecret, stamp = "envFrom: [{secretRef: {name: s} }], ", `args: ["{{ randAlpha 4 }}"], `
	twice := func(name, text, want string) hopCase { return hopCase{name, text, text, want} }
	password := func(key string) string {
		return db("db", "store:1.0", "", dataMount+"env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: s, key: "+key+"} } }]")
	}
	reloaded := strings.Replace(web("web:1", "", volume, mountAt("/etc/read", "read")), "name: web", `name: web, annotations: {reloader.stakater.com/auto: "true"}`, 1)
	runHopCases(t, []hopCase{
		reading("a subPath", volume, mountAt("/etc/read", "read"), "medium config-not-reloaded web edit"),
		reading("the subPath of another key", volume, mountAt("/etc/other", "other"), ""),
		reading("the variable of another key", "", oneKey, ""),
		reading("a whole volume", volume, whole, "low config-not-reloaded web edit?"),
		reading("one that an init container reads", volume+initContainer("cat /data/read"), "", "medium config-not-reloaded web edit"),
		reading("one of which it reads another file", volume+initContainer("sh /data/other"), "", "low config-not-reloaded web edit?"),
		reading("one with a reloader", volume, whole+"}, {name: reloader, image: reloader", ""),
		{"a controller that restarts it", config("a") + reloaded, config("b") + reloaded, ""},
		{"an image that the build fills in", config("a") + web("web:v0.0.0", "", volume, whole), config("b") + web("web:v0.0.0", "", volume, whole), ""},
		{"a comment", config(`"a\n"`) + web("web:1", "", volume, whole), config(`"# new\na\n"`) + web("web:1", "", volume, whole), ""},

		twice("a password beside unrelated storage", drawn("PASSWORD", "randAlpha 8")+web("web:1", "", "", fromSecret)+db("db", "store:1.0", "", dataMount), "low secret-regenerated s"),
		twice("a password that restarts its database", drawn("PASSWORD", "randAlpha 8")+db("db", "store:1.0", "", dataMount+fromSecret+stamp), "high secret-regenerated s"),
		twice("a signing key that does", drawn("HTTP_SECRET", "randAlpha 8")+db("db", "store:1.0", "", dataMount+fromSecret+stamp), "low secret-regenerated s"),
		twice("a key that restarts all its readers", drawn("KEY", "randAlpha 8")+web("web:1", "", "", fromSecret+stamp), ""),
		twice("a certificate", drawn(`key: {{ (genCA "a" 1).Key | quote }}, crt`, `(genCA "a" 1).Cert`)+db("db", "store:1.0", "", dataMount+fromSecret), "low secret-regenerated s"),
		twice("a new salt", drawn("PASSWORD", `bcrypt "fixed"`)+db("db", "store:1.0", "", dataMount+fromSecret), ""),
		twice("a password in the environment", db("db", "store:1.0", "", dataMount+`env: [{name: DB_PASSWORD, value: "{{ randAlpha 8 }}"}]`), "high secret-regenerated db"),
		{"a renamed key", drawn("old", "randAlpha 8") + password("old"), drawn("new", "randAlpha 8") + password("new"), "high secret-regenerated s"},
		{"a first password, which the next upgrade draws again", db("db", "store:1.0", "", dataMount), drawn("new", "randAlpha 8") + password("new"), "high secret-regenerated s"},
		{"a first one that is fixed", db("db", "store:1.0", "", dataMount), drawn("new", `"fixed"`) + password("new"), ""},
	})
}

func TestHopsThatInterruptService(t *testing.T) {
	service := func(metadata, spec string) string {
		return doc("Service", metadata, "spec: {selector: {app: shop}, "+spec+"}")
	}
	const public = "type: LoadBalancer, ports: [{port: 80}], "
	served := func(port string) string {
		return service("web", "ports: [{port: 80, targetPort: "+port+"}]") + web("web:1", "", "", "ports: [{name: "+port+", containerPort: 8080}]")
	}
	account := func(name, role string) string {
		return doc("ServiceAccount", name+", annotations: {eks.amazonaws.com/role-arn: "+role+"}", "") + web("web:1", "", "serviceAccountName: "+name, "")
	}
	rolling := func(name, spec, pod, container, want string) hopCase {
		return hopCase{name, web("web:1", spec, pod, container), web("web:2", spec, pod, container), want}
	}
	apart := func(fields string) string {
		return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: node, labelSelector: {matchLabels: {app: shop} }, " + fields + "}]} }"
	}
	tags := func(from, to, want string) hopCase {
		return hopCase{from + " to " + to, web(from, "", "", ""), web(to, "", "", ""), want}
	}
	const back = "medium image-downgraded web edit"
	webhook, ingress := example("webhook-not-ready"), example("ingress-route-held")
	renamedIngress := func(name, old, with, want string) hopCase {
		return hopCase{name, strings.Replace(ingress.Fresh, old, with, 1), strings.Replace(ingress.Failing, old, with, 1), want}
	}
	runHopCases(t, []hopCase{
		{"a reserved address", service("a", public+"loadBalancerIP: 192.0.2.1"), service("b", public+"loadBalancerIP: 192.0.2.1"), ""},
		{"a second load balancer", service("a", public), service("a", public) + service("b", public), ""},
		{"a renamed account", account("a", "reader"), account("b", "reader"), "medium identity-lost b"},
		{"one with a role of its own", account("a", "reader"), account("b", "writer"), ""},
		{"a renamed port", served("http"), served("web"), "medium traffic-dropped web"},
		rolling("an anti-affinity", "replicas: 3", apart(""), "", "low rollout-stalls web edit?"),
		rolling("one within a revision", "", apart("matchLabelKeys: [pod-template-hash]"), "", ""),
		rolling("enough replicas to stop one", "replicas: 4", apart(""), "", ""),
		rolling("the host's network", "", "hostNetwork: true", "ports: [{containerPort: 80}]", "low rollout-stalls web edit?"),
		{"a webhook's new path", webhook.Fresh, strings.Replace(webhook.Passing, "service: {", "service: {path: /carts, ", 1), "low upgrade-blocked shop?"},
		{"a webhook that fails open", webhook.Fresh, strings.Replace(webhook.Failing, "  rules:", "  failurePolicy: Ignore\n  rules:", 1), ""},
		renamedIngress("a renamed Ingress of the default class", "ingressClassName: nginx", "", "medium upgrade-blocked storefront edit?"),
		renamedIngress("one of another controller", "nginx", "traefik", ""),
		renamedIngress("a canary", "metadata: {", `metadata: {annotations: {nginx.ingress.kubernetes.io/canary: "true"}, `, ""),
		tags("docker.io/library/web:16", "web:15", back),
		tags("web:2.0.0", "web:2.0.0-rc.1", back),
		tags("web:1.2.3-debian-11-r5", "web:1.2.2-debian-12-r0", back),
		tags("web:v2.7.1-patch-1-v1.10.1", "web:v1.10.2", ""),
		tags("web:2024.1.0", "web:1.0.0", ""),
		tags("web:9876543", "web:1234567", ""),
		tags("web:1.2.0", "web:0.0.0", ""),
	})
}

func TestHopsThatCannotEnd(t *testing.T) {
	job := func(annotations, pod, container string) string {
		return "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {" + annotations + "} },\n" +
			"  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: job, " + container + "}], " + pod + "} } } }\n"
	}
	const early, key = "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded", "env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: b} } }]"
	base := doc("Secret", "s", "stringData: {a: x}")
	hookAccount := func(name string) string {
		return base + doc("ServiceAccount", name+", annotations: {"+early+"}", "") + job(early, "serviceAccountName: "+name, "")
	}
	selecting := func(name, label string) string {
		return base + strings.ReplaceAll(app{kind: "Deployment", name: name, image: "web:3.2.1"}.String(), "app: shop", "app: shop, v: "+label)
	}
	runHopCases(t, []hopCase{
		{"a hook that needs a new key", base, doc("Secret", "s", "stringData: {a: x, b: x}") + job(early, "", key), "high upgrade-blocked migrate edit"},
		{"an account that sorts before its hook", base, hookAccount("account"), ""},
		{"one that sorts after it", base, hookAccount("runner"), "high upgrade-blocked migrate edit"},
		{"an install hook that needs a template", base, base + job("helm.sh/hook: pre-install", "", "envFrom: [{secretRef: {name: s} }]"), "high install-blocked migrate"},
		{"the chart's version in a new selector", base, selecting("web", `"{{ .Chart.Version }}"`), "high upgrade-blocked web edit"},
		{"the image's tag in an old one", selecting("web", "v3.2.1"), selecting("web", "v3.2.1"), "high upgrade-blocked web"},
		{"the version in the name too", base, selecting("web-3-2-1", "v3.2.1"), ""},
		{"a label that names no release", base, selecting("web", "v1"), ""},
	})
}

func TestHopsDependOnTheTool(t *testing.T) {
	scaled, password, revised := example("replicas-reset"), example("secret-regenerated"), example("immutable-field-varies")
	ingress := example("ingress-route-held")
	for _, c := range []struct{ tool, before, after, want, says string }{
		{"kubectl", scaled.Failing, scaled.Failing, "medium replicas-reset web edit", "sets it to 2"},
		{"helm4", scaled.Failing, scaled.Failing, "medium replicas-reset web edit", "conflict"},
		{"helm3", scaled.Failing, scaled.Passing, "low replicas-reset web", "once"},
		{"kubectl", password.Passing, password.Passing, "high secret-regenerated login", "each sync"},
		{"helm3", password.Failing, password.Failing, "high secret-regenerated login", "lookup"},
		{"argocd", ingress.Fresh, ingress.Failing, "medium upgrade-blocked storefront edit?", "ingress-nginx"},
		{"kubectl", revised.Failing, revised.Failing, "", ""},
	} {
		findings := replayChart(t, scenario.Options{Appliers: []string{c.tool}}, c.before, c.after)
		if got := summary(findings); got != c.want || !strings.Contains(finding.Text(findings), c.says) {
			t.Errorf("%s: got %q, want %q with %q in %s", c.tool, got, c.want, c.says, finding.Text(findings))
		}
	}
}

func TestAToolThatPrunesFirstCanRenameAnIngress(t *testing.T) {
	ingress, o := example("ingress-route-held"), scenario.Options{Appliers: []string{"argocd"}}
	o.Prune = true
	if got := summary(replayChart(t, o, ingress.Fresh, ingress.Failing)); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestDataThatAnEarlierReleaseStrandedIsReportedOnceAndKept(t *testing.T) {
	on := func(claim, image string) string { return keptClaim(claim) + web(image, "", onClaim(claim), dataMount) }
	findings := replayChart(t, scenario.Options{}, on("old", "web:1"), on("old", "web:2"), on("new", "web:3"), on("new", "web:4"))
	if len(findings) != 2 {
		t.Fatalf("want the stranded data and its orphan, got %s", finding.Text(findings))
	}
	stranded, orphan := findings[0], findings[1]
	if stranded.Type != rule.DataStranded || stranded.At != "1.0.2" || !slices.Equal(stranded.BornIn, []string{"1.0.0", "1.0.1"}) {
		t.Errorf("got %s", finding.Text(stranded))
	}
	if orphan.Fix.Command != "" || !strings.HasPrefix(orphan.Fix.Summary, "Keep it") || !slices.Contains(orphan.ExplainedBy, stranded.Key) {
		t.Errorf("the advice for the orphan is %+v", orphan.Fix)
	}
}
