package manifest

import (
	"bytes"
	"errors"
	"iter"
)

// "kubectl cluster-info dump" puts each container's log between two such lines.
const (
	logStart = "==== START logs for container "
	logEnd   = "==== END logs for container "
)

const separator = "---"

// sections yields what lies between separators and outside logs.
func sections(text []byte) iter.Seq2[span, error] {
	return func(yield func(span, error) bool) {
		for rest := (span{text, 1}); len(rest.text) > 0; {
			end, next, err := findSectionEnd(rest.text)
			if !yield(span{rest.text[:end], rest.line}, nil) {
				return
			}
			rest = rest.from(next)
			if err != nil {
				yield(rest, err)
				return
			}
		}
	}
}

// findSectionEnd returns where the first section of text ends, and where the next one, or the error, is.
func findSectionEnd(text []byte) (end, next int, err error) {
	for line := range bytes.Lines(text) {
		if after, ok := bytes.CutPrefix(line, []byte(separator)); ok {
			if len(bytes.TrimSpace(after)) == 0 {
				return end, end + len(line), nil
			}
			if after[0] <= ' ' || after[0] == '#' { // the document begins on this line
				return end, end + len(separator), nil
			}
		}
		if container, ok := bytes.CutPrefix(line, []byte(logStart)); ok {
			// A log need not end its last line, and may hold anything, such as another log.
			lastLine := append([]byte(logEnd), bytes.TrimSpace(container)...)
			length := bytes.Index(text[end:], lastLine)
			if length < 0 {
				return end, end, errors.New("the log that begins here has no end, so the dump was cut short")
			}
			return end, end + length + len(lastLine), nil
		}
		end += len(line)
	}
	return end, end, nil
}

// skipComments returns s from its first content: past white space, comments and YAML's end markers.
func skipComments(s span) span {
	for {
		s = s.from(len(s.text) - len(bytes.TrimLeft(s.text, " \t\n")))
		if !bytes.HasPrefix(s.text, []byte("#")) && !bytes.HasPrefix(s.text, []byte("...\n")) && string(s.text) != "..." {
			return s
		}
		_, after, _ := bytes.Cut(s.text, newline)
		s = s.from(len(s.text) - len(after))
	}
}
