package main

import (
	"errors"
	"time"
)

// moment is a flag that takes a time, or how long ago.
type moment struct{ time.Time }

func (m *moment) Type() string { return "time" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return timeText(m.Time)
}

func (m *moment) Set(value string) (err error) {
	if ago, err := time.ParseDuration(value); err == nil && ago >= 0 {
		m.Time = time.Now().Add(-ago)
		return nil
	}
	if m.Time, err = time.Parse(time.RFC3339, value); err != nil {
		return errors.New("it must be how long ago, like 90m or 48h, or a time like 2026-03-02T09:00:00Z")
	}
	return nil
}
