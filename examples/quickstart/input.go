package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
)

// sample is generated: it comes from no real cluster.
//
//go:embed events.json
var sample []byte

const saveCommand = `"kubectl get events -A -o json"`

func readEvents(args []string) ([]*corev1.Event, error) {
	if len(args) == 0 {
		return parseEvents(sample)
	}
	if len(args) > 1 || strings.HasPrefix(args[0], "-") {
		return nil, errors.New("usage: quickstart [events.json], where the file is from " + saveCommand)
	}
	data, err := os.ReadFile(args[0])
	if err != nil {
		return nil, err
	}
	events, err := parseEvents(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save it with %s", args[0], err, saveCommand)
	}
	return events, nil
}

func parseEvents(data []byte) ([]*corev1.Event, error) {
	// PowerShell saves UTF-16, or UTF-8 with a byte order mark.
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var list struct {
		Items []*corev1.Event `json:"items"`
	}
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("not a JSON list of Events: %w", err)
	}
	if list.Items == nil {
		return nil, errors.New(`not a list: it has no "items"`)
	}
	for i, event := range list.Items {
		if event == nil {
			return nil, fmt.Errorf("item %d is null", i+1)
		}
	}
	return list.Items, nil
}
