package manifest

import (
	"errors"
	"fmt"
)

// docs/files.md states these limits.
const (
	// maxDepth is how deep the maps and arrays of one object may nest.
	maxDepth = 1000
	// maxListDepth is how many lists may lie one within another.
	maxListDepth = 16
	// bytesPerValue is what a value that an alias repeats counts for, besides its text.
	bytesPerValue = 16
)

// aliasBudget returns how many bytes YAML's aliases may add to a file.
func aliasBudget(fileSize int) int {
	return 4<<20 + 10*fileSize
}

var (
	errTooDeep      = fmt.Errorf("the object is nested more than %d levels deep", maxDepth)
	errListsTooDeep = fmt.Errorf("lists are nested more than %d levels deep", maxListDepth)
	errAliases      = errors.New("aliases add more than the limit, which is 4 MiB and ten times the size of the file")
)

func nestsDeeperThan(levels int, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if nestsDeeperThan(levels-1, field) {
				return true
			}
		}
	case []any:
		for _, element := range value {
			if nestsDeeperThan(levels-1, element) {
				return true
			}
		}
	default:
		return false
	}
	return levels < 1
}
