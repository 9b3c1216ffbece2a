package main

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// console is the standard streams. Results go to stdout and all else to stderr,
// and no text reaches either without being made [printable].
type console struct {
	in  io.Reader
	out *bufio.Writer // which keeps its first error for the last Flush

	mu     sync.Mutex // progress and logs come from other goroutines
	errOut io.Writer

	warnOfInvalidText sync.Once
	warned            map[string]bool
}

func newConsole(stdin io.Reader, stdout, stderr io.Writer) *console {
	return &console{in: stdin, out: bufio.NewWriter(stdout), errOut: stderr, warned: map[string]bool{}}
}

// say prints a line of the result.
func (c *console) say(format string, args ...any) {
	_, _ = fmt.Fprintln(c.out, printable(fmt.Sprintf(format, args...)))
}

// note prints to stderr, after the results so far.
func (c *console) note(format string, args ...any) {
	_ = c.out.Flush()
	_, _ = fmt.Fprintf(c, format, args...)
}

// Write prints one message to stderr. Its later lines are indented, so that a
// newline in stored text cannot pass for another message.
func (c *console) Write(message []byte) (int, error) {
	lines := strings.Split(strings.TrimRight(string(message), "\n"), "\n")
	for i, line := range lines {
		lines[i] = printable(strings.TrimLeft(line, "\t"))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := fmt.Fprintln(c.errOut, strings.Join(lines, "\n  "))
	return len(message), err
}

func (c *console) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(c, nil))
}

// warnOnce is for what each of several library calls may find.
func (c *console) warnOnce(message string) {
	if !c.warned[message] {
		c.warned[message] = true
		c.note("Warning: %s.", message)
	}
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return "<unknown>"
	}
	return t.UTC().Format(time.RFC3339)
}

func sizeText(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprint(bytes, " B")
	}
	size, units := float64(bytes)/1024, "KMGT"
	for ; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
