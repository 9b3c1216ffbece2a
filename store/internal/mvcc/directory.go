package mvcc

// Directory returns the absolute path of the log's files, or "" if it has none.
func (e *Engine) Directory() string {
	if onDisk, ok := e.log.(interface{ Directory() string }); ok {
		return onDisk.Directory()
	}
	return ""
}
