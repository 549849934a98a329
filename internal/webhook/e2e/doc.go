// Package e2e tests `vestige install` and `vestige serve` as a user runs them: the manifests go
// through kubectl to a real API server, and each replica is a process with the installed service
// account's token.
package e2e
