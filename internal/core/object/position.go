package object

import "strconv"

// Position is a line in a file. Line 0 stands for the whole file.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// String reads like "ns.yaml:6".
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}
