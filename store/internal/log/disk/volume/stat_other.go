//go:build !linux && !darwin && !freebsd && !windows

package volume

import "errors"

// Stat is not supported on this system.
func Stat(string) (Usage, error) {
	return Usage{}, errors.ErrUnsupported
}
