package history

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
)

// Version is the version in a release's name. It is looser than SemVer: "4.10"
// and "1.2.3.4" are versions, and a name may have a prefix, as in "app/v1.2".
type Version struct {
	// Prefix is the text before the version, without a final "v": "app-", "release-".
	Prefix  string
	Numbers []uint64
	// Pre is the pre-release, such as "fc.3".
	Pre string
}

var versionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(|.*?[-_/@.])??[vV]?(\d+(?:\.\d+)*)(?:-([0-9A-Za-z][0-9A-Za-z.-]*)|\.?((?:alpha|beta|rc)[0-9.]*))?(?:\+[0-9A-Za-z.-]+)?$`)
})

// ParseVersion reads the version that a name ends with.
func ParseVersion(name string) (Version, bool) {
	match := versionPattern().FindStringSubmatch(name)
	if match == nil {
		return Version{}, false
	}
	v := Version{Prefix: match[1], Pre: match[3] + match[4]}
	for part := range strings.SplitSeq(match[2], ".") {
		n, err := strconv.ParseUint(part, 10, 64)
		if err != nil {
			return Version{}, false
		}
		v.Numbers = append(v.Numbers, n)
	}
	// In "log4j-2-1.0.0" the first number belongs to the prefix.
	if inner, ok := ParseVersion(v.Pre); ok && len(v.Numbers) == 1 && len(inner.Numbers) > 1 {
		inner.Prefix = name[:strings.LastIndex(name, v.Pre)] + inner.Prefix
		return inner, true
	}
	return v, true
}

// Number returns the i-th number, or 0 if the version is shorter.
func (v Version) Number(i int) uint64 {
	if i < len(v.Numbers) {
		return v.Numbers[i]
	}
	return 0
}

// Compare orders versions, ignoring prefixes: 4.10 < 4.11.0-fc.3 < 4.11 = 4.11.0.
func (v Version) Compare(other Version) int {
	for i := range max(len(v.Numbers), len(other.Numbers)) {
		if c := cmp.Compare(v.Number(i), other.Number(i)); c != 0 {
			return c
		}
	}
	return semver.New(0, 0, 0, v.Pre, "").Compare(semver.New(0, 0, 0, other.Pre, ""))
}

// CompareNames orders release names by version. Names without one come last.
func CompareNames(a, b string) int {
	va, okA := ParseVersion(a)
	vb, okB := ParseVersion(b)
	switch {
	case okA && okB:
		return va.Compare(vb)
	case okA:
		return -1
	case okB:
		return 1
	}
	return 0
}

// CompareBuilds orders names by their build metadata, in which SemVer sees no order but packagers count: +up9 < +up10.
func CompareBuilds(a, b string) int {
	padded := func(name string) string {
		_, build, _ := strings.Cut(name, "+")
		return digits().ReplaceAllStringFunc(build, func(number string) string { return fmt.Sprintf("%020s", number) })
	}
	return cmp.Compare(padded(a), padded(b))
}

var digits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })
