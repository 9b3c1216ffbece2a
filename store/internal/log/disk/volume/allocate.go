package volume

import "os"

// Extent is a range of a file's bytes.
type Extent struct {
	Offset, Length int64
}

// writeZeros allocates an extent where the system has no call for that.
func writeZeros(file *os.File, e Extent) error {
	zeros := make([]byte, min(e.Length, 1<<20))
	for done := int64(0); done < e.Length; done += int64(len(zeros)) {
		if _, err := file.WriteAt(zeros[:min(int64(len(zeros)), e.Length-done)], e.Offset+done); err != nil {
			return err
		}
	}
	return nil
}
