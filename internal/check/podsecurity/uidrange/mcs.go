package uidrange

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
)

const (
	// categoryCount is the number of SELinux categories, c0 to c1023.
	categoryCount = 1024
	// maxPerLabel is the most categories that OpenShift puts in one label.
	maxPerLabel = 5
)

// MCSRange is every label with a given prefix and number of categories, in a fixed order.
type MCSRange struct {
	Prefix     string
	Categories int
}

// DefaultMCSRange returns OpenShift's range, s0:/2.
func DefaultMCSRange() MCSRange { return MCSRange{Prefix: "s0:", Categories: 2} }

// ParseMCSRange reads prefix/k or prefix/k,n. As in OpenShift, n is checked and then has no effect.
func ParseMCSRange(text string) (MCSRange, error) {
	prefix, counts, _ := strings.Cut(text, "/")
	perLabel, total, hasTotal := strings.Cut(counts, ",")
	k, err := strconv.Atoi(perLabel)
	if err != nil || k < 1 || k > maxPerLabel {
		return MCSRange{}, fmt.Errorf("MCS range %q is not PREFIX/K with K from 1 to %d, as in %s", text, maxPerLabel, DefaultMCSRange())
	}
	if hasTotal {
		if n, err := strconv.Atoi(total); err != nil || n < 1 || n > categoryCount {
			return MCSRange{}, fmt.Errorf("MCS range %q: the number of categories must be from 1 to %d", text, categoryCount)
		}
	}
	return MCSRange{Prefix: prefix, Categories: k}, nil
}

// String returns the range as prefix/k.
func (r MCSRange) String() string { return r.Prefix + "/" + strconv.Itoa(r.Categories) }

// Len returns the number of valid labels.
func (r MCSRange) Len() uint64 { return binomial(categoryCount, r.Categories) }

// Label returns the label at the given rank of the combinatorial number system.
// From [MCSRange.Len] on, it holds the invalid category c1024, as OpenShift's does.
func (r MCSRange) Label(rank uint64) string {
	prefix := r.Prefix
	if prefix != "" && !strings.HasSuffix(prefix, ":") && !strings.HasSuffix(prefix, ",") {
		prefix += ":"
	}
	categories := make([]string, 0, r.Categories)
	for j := r.Categories; j > 0; j-- {
		c := sort.Search(categoryCount+1, func(c int) bool { return binomial(c, j) > rank }) - 1
		rank -= binomial(c, j)
		categories = append(categories, "c"+strconv.Itoa(c))
	}
	return prefix + strings.Join(categories, ",")
}

func binomial(n, k int) uint64 {
	if k > n {
		return 0
	}
	result := uint64(1)
	for i := 1; i <= k; i++ {
		result = result * uint64(n-k+i) / uint64(i)
	}
	return result
}

// SameLevel reports whether two SELinux levels are equal but for the order of their categories.
func SameLevel(a, b string) bool { return a == b || SortedLevel(a) == SortedLevel(b) }

// SortedLevel returns a level with its categories in one order.
func SortedLevel(level string) string {
	sensitivity, categories, ok := strings.Cut(level, ":")
	if !ok {
		return level
	}
	return sensitivity + ":" + strings.Join(slices.Sorted(strings.SplitSeq(categories, ",")), ",")
}
