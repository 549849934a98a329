// Package differential holds the test that runs random histories through the
// real kubectl, Helm, Flux library and API server, and requires replay to agree with them.
package differential
