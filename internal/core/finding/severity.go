package finding

import (
	"fmt"
	"slices"
)

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	Info     Severity = "info"
	Low      Severity = "low"
	Medium   Severity = "medium"
	High     Severity = "high"
	Critical Severity = "critical"
)

// Severities lists them, worst first.
func Severities() []Severity { return []Severity{Critical, High, Medium, Low, Info} }

// ParseSeverity reads a severity's name.
func ParseSeverity(name string) (Severity, error) {
	if !slices.Contains(Severities(), Severity(name)) {
		return "", fmt.Errorf("unknown severity %q; choose from critical, high, medium, low, info", name)
	}
	return Severity(name), nil
}

// Rank is 0 for critical and grows as severity falls.
func (s Severity) Rank() int { return slices.Index(Severities(), s) }

// AtLeast reports whether s is as bad as floor, or worse.
func (s Severity) AtLeast(floor Severity) bool { return s.Rank() <= floor.Rank() }

// Worse returns the worse of two severities.
func Worse(a, b Severity) Severity {
	if a.AtLeast(b) {
		return a
	}
	return b
}
