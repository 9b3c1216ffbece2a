//go:build !linux

package bare

import "os"

func syncData(file *os.File) error {
	return file.Sync()
}
