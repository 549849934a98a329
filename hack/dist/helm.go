package main

import (
	"fmt"
	"strings"
)

// helmPlugin returns plugin.yaml in Helm 3's format, which Helm 4 reads too.
func helmPlugin(version string, p platform) []byte {
	return fmt.Appendf(nil, `name: vestige
version: %q
usage: say what a helm upgrade would do to this cluster
description: Put vestige before upgrade, and it says whether that command would be refused, and what it would delete or break. It only reads.
platformCommand:
- command: ${HELM_PLUGIN_DIR}/%s
`, strings.TrimPrefix(version, "v"), p.executable("vestige"))
}
