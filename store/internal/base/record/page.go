package record

// Span asks for a stretch of history: the records in (After, Through] whose
// keys have the prefix.
type Span struct {
	After, Through int64
	Prefix         string
}

// PageBytes is the size at which one read of a log stops, so that a reader who
// stalls holds little.
const PageBytes = 1 << 20

// Page collects the answer to a Span, which may stop short of its end.
type Page struct {
	Records []*Record
	// Through is the revision up to which Records is complete.
	Through int64

	visited, bytes int
}

// Add takes the record at rev, or nil if that one is not wanted, and reports
// whether the page has room for more.
func (p *Page) Add(rev int64, r *Record) bool {
	const maxVisited, maxRecords = 4096, 256
	p.Through = rev
	p.visited++
	if r != nil {
		p.Records = append(p.Records, r)
		p.bytes += r.Size()
	}
	return p.visited < maxVisited && len(p.Records) < maxRecords && p.bytes < PageBytes
}
