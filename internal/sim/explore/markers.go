package explore

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Marker is the word that an explored key is set to. It is valid as a name, a label and a host.
const Marker = "marker"

// numbered splits a quantity, a duration or a version at its last number.
var numbered = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(v?(?:\d+\.)*)(\d{1,9})([A-Za-z%]{0,2})$`) })

// markers returns values that differ from a default and may suit its key, the likeliest first.
func markers(standard any) []any {
	entry, item := map[string]any{Marker: Marker}, map[string]any{"name": Marker}
	switch v := standard.(type) {
	case bool:
		return []any{!v}
	case int64:
		return []any{v + 1}
	case float64:
		if whole := int64(v); float64(whole) == v {
			return []any{whole + 1}
		}
		return []any{v / 2}
	case string:
		if parts := numbered().FindStringSubmatch(v); parts != nil {
			n, _ := strconv.Atoi(parts[2])
			return []any{parts[1] + strconv.Itoa(n+1) + parts[3]}
		}
		if strings.HasPrefix(v, "/") {
			return []any{"/" + Marker}
		}
		if v == "" {
			return []any{Marker, int64(1)}
		}
		return []any{Marker}
	case map[string]any:
		return []any{entry, map[string]any{Marker: item}}
	case []any:
		if len(v) == 0 {
			return []any{[]any{item}, []any{Marker}}
		}
		// An item like the chart's own is the likeliest to be understood.
		other := v[0]
		if leaves := leaves(object.Path{"item"}, v[0]); len(leaves) > 0 {
			other = configuration{}.with(leaves...).with(setting{leaves[0].key, markers(leaves[0].value)[0]}).over(nil)["item"]
		}
		return []any{append(slices.Clone(v), other)}
	}
	return []any{Marker, entry, []any{item}, []any{Marker}, int64(1)}
}

// choices returns the values other than its default that the old release names for a key, in its schema or its conditions.
func (o *outline) choices(key object.Path) (values []any) {
	const most = 6
	standard := valueAt(o.Defaults, key)
	add := func(value any) {
		if !object.Equal(value, standard) && len(values) < most && !slices.ContainsFunc(values, func(known any) bool { return object.Equal(known, value) }) {
			values = append(values, value)
		}
	}
	for _, value := range o.Schema(key).List("enum") {
		add(value)
	}
	for _, s := range o.statements {
		if s.under == nil {
			continue
		}
		for _, need := range s.under.needs {
			if _, isText := need.value.(string); isText && slices.Equal(need.key, key) {
				add(need.value)
			}
		}
	}
	return values
}
