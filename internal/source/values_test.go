package source_test

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func TestValuesFromStandardInputHoldForEveryRelease(t *testing.T) {
	old, next := chartOf("app", "1.0.0"), chartOf("app", "2.0.0")
	old["templates/a.yaml"], next["templates/a.yaml"] = configMap("{{ .Values.name }}-old"), configMap("{{ .Values.name }}-new")
	dir := old.under("1.0.0").and(next.under("2.0.0")).write(t)
	clitest.Run(t, "name: piped", "replay", dir, "--values", "-", "--applier", "kubectl", "--fail-on", "low").Want(t, 1, "piped-old")
	clitest.Run(t, "", "admit", "-f", "-", "--values", "-").Want(t, 2, "cannot both")
}
