package finding

import "slices"

// BumpSize is the first number of a version that grows.
type BumpSize string

// The sizes.
const (
	NoBump    BumpSize = "none"
	PatchBump BumpSize = "patch"
	MinorBump BumpSize = "minor"
	MajorBump BumpSize = "major"
)

// Rank grows with the size.
func (s BumpSize) Rank() int {
	return slices.Index([]BumpSize{NoBump, PatchBump, MinorBump, MajorBump}, s)
}

// VersionBump is how far a release's version moves from the one before.
type VersionBump struct {
	From     string   `json:"from"`
	To       string   `json:"to"`
	Declared BumpSize `json:"declared"`
	// Breaking is the size that announces a break: major, or minor under 0.x.
	Breaking BumpSize `json:"breaking"`
}

// AnnouncesBreak reports whether the new version tells users to expect one. Nil does not.
func (b *VersionBump) AnnouncesBreak() bool {
	return b != nil && b.Declared.Rank() >= b.Breaking.Rank()
}
