package snapshot

// Fields that only the objects made from kubectl's tables and descriptions have.
const (
	// Excerpt is true in the metadata of such an object. A field that it lacks may be there all the same.
	Excerpt = "excerpt"
	// FirstAge and LastAge stand in for an event's times: it began at least, and ended at most, so many seconds ago.
	FirstAge = "firstAge"
	LastAge  = "lastAge"
)
