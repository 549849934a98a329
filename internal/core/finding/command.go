package finding

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Command joins arguments into a line that a POSIX shell splits back into them.
func Command(args ...string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=@,+"
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = arg
		if arg == "" || strings.Trim(arg, safe) != "" {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Kubectl returns the command that runs a verb on one object.
func Kubectl(verb string, id object.ID, args ...string) string {
	resource := strings.ToLower(id.Kind)
	if id.Group != "" {
		resource += "." + id.Group
	}
	line := []string{"kubectl", verb, resource + "/" + id.Name}
	if id.Namespace != "" {
		line = append(line, "--namespace="+id.Namespace)
	}
	return Command(append(line, args...)...)
}

// Text returns a value as compact JSON, for messages.
func Text(value any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "(" + err.Error() + ")"
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// Clip shortens text to at most limit characters.
func Clip(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:limit-1]) + "…"
}
