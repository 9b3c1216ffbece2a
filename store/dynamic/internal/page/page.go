// Package page writes lanes of Events and changes as one self-contained web page.
//
// All stored text goes into the page as JSON, which the script draws or sets as
// text, never as markup. The page's policy lets no other script run, and lets
// nothing be fetched.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Page is what the script shows.
type Page struct {
	Title string `json:"title"`
	Scope string `json:"scope"`
	// Since and Until bound the axis that is shown at first, unless they are 0.
	Since Millis `json:"since,omitempty"`
	Until Millis `json:"until,omitempty"`
	Lanes []Lane `json:"lanes"`
}

// Lane is one object.
type Lane struct {
	Name      string `json:"name"`
	Source    string `json:"source,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	UID       string `json:"uid,omitempty"`
	// Depth is the number of owners above it.
	Depth int `json:"depth,omitempty"`
	// Marks are in order of Last.
	Marks []Mark `json:"marks"`
}

// Mark is an Event, or a change of the object.
type Mark struct {
	Kind     Kind   `json:"kind"`
	First    Millis `json:"first"`
	Last     Millis `json:"last"`
	Count    int32  `json:"count,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Note     string `json:"note,omitempty"`
	Reporter string `json:"reporter,omitempty"`
}

// Kind says how a mark is drawn.
type Kind string

// The first two are Events, and the rest are changes.
const (
	Normal  Kind = "Normal"
	Warning Kind = "Warning"
	Created Kind = "Created"
	Changed Kind = "Changed"
	Deleted Kind = "Deleted"
)

// Millis is a Unix time in milliseconds. 0 is an unknown time.
type Millis int64

// Time converts t.
func Time(t time.Time) Millis {
	if t.IsZero() {
		return 0
	}
	return Millis(t.UnixMilli())
}

// Write writes the page.
func (p Page) Write(w io.Writer) error {
	data, err := json.Marshal(p) // which escapes <, so no text can end the element that holds it
	if err != nil {
		return err
	}
	css, js := unixLines(style), unixLines(script)
	policy := fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src '%s'; script-src '%s'", digest(css), digest(js))
	_, err = strings.NewReplacer("{{policy}}", policy, "{{style}}", css, "{{script}}", js, "{{data}}", escapeInvisible(string(data))).
		WriteString(w, unixLines(markup))
	return err
}

// unixLines undoes a checkout with CRLF. A browser does so before it checks a digest.
func unixLines(text string) string {
	return strings.ReplaceAll(text, "\r\n", "\n")
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// escapeInvisible escapes the controls that encoding/json leaves raw, as the page may be printed to a terminal.
func escapeInvisible(data string) string {
	var escaped strings.Builder
	escaped.Grow(len(data))
	for _, r := range data {
		if unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
