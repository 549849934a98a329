package e2e

import (
	"log"
	"os"
	"testing"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/vestige-k8s/vestige/internal/cli"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

// roleVariable makes the test binary act as another program.
const roleVariable = "VESTIGE_E2E_ROLE"

var shared = planetest.Shared{Options: controlplane.Options{
	ServiceAccountAdmission: true,
	ControllerAccounts:      true,
	Controllers:             []string{"deployment", "replicaset", "serviceaccount"},
}}

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "vestige":
		os.Exit(cli.Main())
	case "do-nothing":
		log.Fatal(serveNothing(os.Args[1]))
	}
	ctrllog.SetLogger(logr.Discard())
	os.Exit(shared.Run(m))
}
