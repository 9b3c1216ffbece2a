package disk

import "io/fs"

// copyOwner has nothing to do: a new file inherits its access from the directory.
func copyOwner(fs.FileInfo, string) error {
	return nil
}
