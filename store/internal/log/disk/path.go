package disk

// Directory returns the absolute path of the files.
func (l *Log) Directory() string {
	return l.dir.path
}
