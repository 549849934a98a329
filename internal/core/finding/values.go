package finding

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// plainValue matches the strings that Helm's --set takes as they are.
var plainValue = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z/][\w./:@-]*$|^\d[\d.]*[A-Za-z]+$`) })

// Flags returns the flags of replay that bring out a finding; "" if it needs none.
func (f *Finding) Flags() string {
	args := setFlags("", f.Values)
	if f.ReleaseName != "" {
		args = append(args, "--release-name", f.ReleaseName)
	}
	return Command(args...)
}

func setFlags(prefix string, values map[string]any) (args []string) {
	escape := strings.NewReplacer(`\`, `\\`, ".", `\.`, ",", `\,`, "=", `\=`, "[", `\[`)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key := prefix + escape.Replace(name)
		if inner, ok := values[name].(map[string]any); ok && len(inner) > 0 {
			args = append(args, setFlags(key+".", inner)...)
		} else if text, ok := setText(values[name]); ok {
			args = append(args, "--set", key+"="+text)
		} else {
			args = append(args, "--set-json", key+"="+Text(values[name]))
		}
	}
	return args
}

// setText returns a value as --set takes it, if that can say it.
func setText(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, plainValue().MatchString(v) && !slices.Contains([]string{"true", "false", "null"}, strings.ToLower(v))
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), v == math.Trunc(v) && math.Abs(v) < 1<<53
	case nil, bool, int64:
		return Text(v), true
	}
	return "", false
}
