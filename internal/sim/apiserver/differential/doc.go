// Package differential holds the test that runs random histories through the
// real kubectl, Helm and API server, and requires replay to agree with them.
package differential
