package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

// TestProcess builds the binary once for the tests that need a process of its own.
func TestProcess(t *testing.T) {
	binary := testenv.Vestige(t)
	t.Run("refuses what is over a limit", func(t *testing.T) { testLimits(t, binary) })
	t.Run("ends a template that has no end", func(t *testing.T) { testEndlessTemplates(t, binary) })
	t.Run("stops on an interrupt", func(t *testing.T) { testInterrupt(t, binary) })
	t.Run("stops its servers on an interrupt", func(t *testing.T) { testInterruptedVerify(t, binary) })
}

func write(t testing.TB, path, text string, size int64) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o644)
	}
	if err == nil && size > 0 {
		err = os.Truncate(path, size)
	}
	if err != nil {
		t.Fatal(err)
	}
}
