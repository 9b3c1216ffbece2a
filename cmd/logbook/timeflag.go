package main

import (
	"errors"
	"time"
)

// timeFlag takes a time, or how long ago.
type timeFlag struct{ time.Time }

func (f *timeFlag) Type() string { return "time" }

func (f *timeFlag) String() string {
	if f.IsZero() {
		return ""
	}
	return timeText(f.Time)
}

func (f *timeFlag) Set(value string) error {
	if ago, err := time.ParseDuration(value); err == nil && ago >= 0 {
		f.Time = time.Now().Add(-ago)
		return nil
	}
	parsed, err := time.Parse(time.RFC3339, value)
	if err != nil {
		return errors.New("it must be how long ago, like 90m or 48h, or a time like 2026-03-02T09:00:00Z")
	}
	f.Time = parsed
	return nil
}
