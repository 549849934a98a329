// Package manual holds the tests that keep the README and docs/ true: generated
// pages are current, links lead somewhere, and every command shown runs and prints what is shown.
package manual
