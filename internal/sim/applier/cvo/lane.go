package cvo

import (
	"path"
	"regexp"
	"strconv"
	"sync"
)

// Lane is the run level and component in a file name like 0000_50_console_01_role.yaml.
type Lane struct {
	Level     int
	Component string
}

var lanePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^0000_(\d{1,9})_([a-zA-Z0-9]+(?:-[a-zA-Z0-9]+)*)_`)
})

// LaneOf reads a manifest's lane from the name of its file.
func LaneOf(file string) (Lane, bool) {
	match := lanePattern().FindStringSubmatch(path.Base(file))
	if match == nil {
		return Lane{}, false
	}
	level, err := strconv.Atoi(match[1])
	return Lane{level, match[2]}, err == nil
}
