package boltfile

// These are upper estimates of the space that commits take.
//
// bbolt writes each leaf that it changes to new, consecutive pages, and frees the old ones
// only afterwards. So even a removal needs room. A leaf has 2 to 4 values, or more if they fit in a page.

// valueOverhead is what a leaf takes for a record beyond its key and value: the other fields, the checksum and bbolt's own.
const valueOverhead = 80

// Growth returns what so many new values, of so many bytes in all, add to the file.
func Growth(values, bytes, largest int) int64 {
	size := int64(bytes + values*valueOverhead)
	if largest+valueOverhead <= pageSize/8 {
		return size + size/7
	}
	return size + min(size, int64(values)*pageSize/2) // a leaf wastes less than a page
}

// LeafBytes returns the size of a leaf whose values have up to so many bytes.
func LeafBytes(largest int) int64 {
	return wholePages(4 * int64(largest+valueOverhead))
}

func wholePages(bytes int64) int64 {
	return (bytes + pageSize - 1) / pageSize * pageSize
}

// Largest is the sizes of the five largest values, in descending order. That is how many
// the smallest commit may rewrite: one that a removal leaves alone joins the leaf beside it.
type Largest [5]int

// Add takes the size of a value into account.
func (l *Largest) Add(size int) {
	if size <= l[len(l)-1] {
		return
	}
	for i := range l {
		if size > l[i] {
			l[i], size = size, l[i]
		}
	}
}

// With returns l with so many values more, of so many bytes in all.
func (l Largest) With(values, bytes, largest int) Largest {
	for range min(values, len(l)) {
		l.Add(min(largest, bytes))
		bytes -= min(largest, bytes)
	}
	return l
}

// LeafBytes returns the size of a leaf that has all five.
func (l Largest) LeafBytes() int64 {
	var sum int64
	for _, size := range l {
		sum += int64(size + valueOverhead)
	}
	return wholePages(sum)
}
