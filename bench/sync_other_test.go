//go:build !linux

package bench_test

import "os"

func syncData(file *os.File) error {
	return file.Sync()
}
