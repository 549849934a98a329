package kustomize

import (
	"io"
	"log"
	"os"
)

// silence drops what kustomize prints by itself, until the result is called. It has no
// other way to be told, and would call the same field deprecated in every old release.
func silence() (restore func()) {
	nowhere, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return func() {}
	}
	stderr, logged := os.Stderr, log.Writer()
	os.Stderr = nowhere
	log.SetOutput(io.Discard)
	return func() {
		os.Stderr = stderr
		log.SetOutput(logged)
		nowhere.Close()
	}
}
