// Command vestige finds, explains and removes what upgrades leave behind in Kubernetes clusters.
package main

import (
	"os"

	"github.com/vestige-k8s/vestige/internal/cli"
)

func main() {
	limitGarbage()
	os.Exit(cli.Main())
}
