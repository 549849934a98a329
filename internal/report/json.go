package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

// MaxSavedSize is the largest saved report or baseline that is read.
const MaxSavedSize = 512 << 20

// WriteJSON writes a result as every command's -o json does.
func WriteJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// Parse reads a report that -o json wrote. The name labels errors.
func Parse(name string, data []byte) (*finding.Report, error) {
	var r finding.Report
	if err := Decode(name, data, finding.SchemaVersion, &r); err != nil {
		return nil, err
	}
	if _, err := finding.ParseSeverity(string(r.FailOn)); err != nil && r.FailOn != "" {
		return nil, fmt.Errorf("%s: failOn: %w", name, err)
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		if _, err := finding.ParseSeverity(string(f.Severity)); err != nil {
			return nil, fmt.Errorf("%s: finding %d: %w", name, i+1, err)
		}
		if ruleID(f) == "" {
			return nil, fmt.Errorf("%s: finding %d has neither type nor rule; is this a baseline rather than a report?", name, i+1)
		}
	}
	r.Normalize()
	return &r, nil
}

// Decode reads a saved list of findings into result, if the file is of that version.
// Fields that it does not know are ignored, since a version only ever gains fields.
func Decode(name string, data []byte, version int, result any) error {
	const what = "JSON as vestige writes it"
	data = manifest.UTF8(data)
	var head struct {
		SchemaVersion int         `json:"schemaVersion"`
		Findings      *[]struct{} `json:"findings"`
	}
	err := json.Unmarshal(data, &head)
	switch {
	case head.SchemaVersion > version:
		return fmt.Errorf("%s has schemaVersion %d, and this vestige reads %d; upgrade vestige", name, head.SchemaVersion, version)
	case err != nil:
		return manifest.JSONFault(name, what, data, err)
	case head.SchemaVersion != version || head.Findings == nil:
		return fmt.Errorf("%s lacks schemaVersion or findings; give a file that replay or audit wrote", name)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	// Numbers keep their digits, which a float64 would not.
	decoder.UseNumber()
	if err := decoder.Decode(result); err != nil {
		return manifest.JSONFault(name, what, data, err)
	}
	return nil
}
