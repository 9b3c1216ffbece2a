package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// format is a value of -o.
type format string

const (
	asText      format = ""
	asJSON      format = "json"
	asJSONLines format = "jsonl"
	asYAML      format = "yaml"
	asNames     format = "name"
	asWide      format = "wide"
	asHTML      format = "html"
)

// formatFlag refuses other formats as the command line is parsed.
type formatFlag struct {
	chosen  *format
	choices []format
}

func (f *format) addFlag(cmd *cobra.Command, more ...format) {
	flag := formatFlag{f, append([]format{asJSON, asYAML, asJSONLines}, more...)}
	cmd.Flags().VarP(flag, "output", "o", "one of "+flag.choicesText())
}

func (f formatFlag) choicesText() string {
	var names []string
	for _, choice := range f.choices {
		names = append(names, string(choice))
	}
	return strings.Join(names, ", ")
}

func (f formatFlag) Type() string   { return "format" }
func (f formatFlag) String() string { return string(*f.chosen) }

func (f formatFlag) Set(value string) error {
	if !slices.Contains(f.choices, format(value)) {
		return fmt.Errorf("it must be one of %s", f.choicesText())
	}
	*f.chosen = format(value)
	return nil
}

// printDocument prints one value of a stream.
func (c *console) printDocument(f format, value any) error {
	text, err := c.marshal(f, value, "")
	if err == nil {
		_, err = c.out.Write(text)
	}
	return err
}

// printInStream prints one of a series of documents that has no end.
func (c *console) printInStream(f format, value any) error {
	if f == asYAML {
		c.say("---")
	}
	return c.printDocument(f, value)
}

// printList prints items as kubectl's List, without holding them all. After an
// error it leaves JSON unclosed, so that it cannot pass for the whole.
func printList[T any](c *console, f format, items iter.Seq2[T, error]) error {
	layout, started := listLayouts[f], false
	for item, err := range items {
		if err != nil {
			return err
		}
		var value any = item
		if f == asYAML {
			value = []T{item}
		}
		text, err := c.marshal(f, value, layout.indent)
		if err != nil {
			return err
		}
		before := layout.between
		if !started {
			before, started = layout.head, true
		}
		if _, err := fmt.Fprintf(c.out, "%s%s%s", before, layout.indent, bytes.TrimSuffix(text, []byte("\n"))); err != nil {
			return err
		}
	}
	if started {
		_, err := c.out.WriteString(layout.tail)
		return err
	}
	if f == asJSONLines {
		return nil
	}
	return c.printDocument(f, map[string]any{"apiVersion": "v1", "kind": "List", "items": []T{}})
}

var listLayouts = map[format]struct{ head, indent, between, tail string }{
	asJSON:      {"{\n    \"apiVersion\": \"v1\",\n    \"kind\": \"List\",\n    \"items\": [\n", "        ", ",\n", "\n    ]\n}\n"},
	asYAML:      {"apiVersion: v1\nkind: List\nitems:\n", "", "\n", "\n"},
	asJSONLines: {"", "", "\n", "\n"},
}

// marshal returns text that is safe to print, and ends in a newline.
func (c *console) marshal(f format, value any, indent string) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if f == asJSON {
		encoder.SetIndent(indent, "    ")
	}
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	if mayHaveReplacedBytes(buffer.Bytes()) && hasInvalidText(reflect.ValueOf(value)) {
		c.warnOfInvalidText.Do(func() {
			_, _ = fmt.Fprint(c, "Warning: some stored text is not UTF-8. JSON and YAML cannot hold that, so its bad bytes are shown as U+FFFD.")
		})
	}
	text := printableJSON(buffer.Bytes())
	if f == asYAML {
		return printableYAML(text), nil
	}
	return text, nil
}

// printableYAML converts one line of printable JSON. The library cannot be made to escape bidi controls,
// nor to quote the key "<<", which bare means a merge. A value that has either stays JSON, which is YAML too.
func printableYAML(line []byte) []byte {
	text, err := yaml.JSONToYAML(line)
	if err == nil && !bytes.ContainsFunc(text, isTerminalControlExceptNewline) && !bytes.Contains(line, []byte(`"<<":`)) {
		return text
	}
	if item, inList := bytes.CutPrefix(line, []byte("[")); inList {
		return fmt.Appendf(nil, "- %s\n", bytes.TrimSuffix(item, []byte("]\n")))
	}
	return line
}
