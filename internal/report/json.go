package report

import (
	"encoding/json"
	"io"
)

// WriteJSON writes a result as every command's -o json does.
func WriteJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
