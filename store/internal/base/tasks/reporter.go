package tasks

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
)

// Reporter logs and counts the failures that have no caller to be returned to.
// Call it with no lock held, as a user's logger may itself use the database.
type Reporter struct {
	logger     *slog.Logger
	attributes []any
	failures   *atomic.Int64
}

// NewReporter returns a reporter that writes to logger.
func NewReporter(logger *slog.Logger) *Reporter {
	return &Reporter{logger: logger, failures: new(atomic.Int64)}
}

// With returns a reporter that adds the attributes to each line, and shares r's count.
func (r *Reporter) With(attributes ...any) *Reporter {
	return &Reporter{logger: r.logger, attributes: slices.Concat(r.attributes, attributes), failures: r.failures}
}

// Warn reports a failure that will be retried. The attributes are slog's pairs of key and value.
func (r *Reporter) Warn(message string, err error, attributes ...any) {
	r.failures.Add(1)
	r.log(slog.LevelWarn, message, append(attributes, "error", err))
}

// Error reports a failure that lost something, or that needs an operator.
func (r *Reporter) Error(message string, err error, attributes ...any) {
	r.failures.Add(1)
	r.log(slog.LevelError, message, append(attributes, "error", err))
}

// Caution warns of something that is probably a mistake. It is no failure, and is not counted.
func (r *Reporter) Caution(message string, attributes ...any) {
	r.log(slog.LevelWarn, message, attributes)
}

// Info logs something that is no failure, and does not count it.
func (r *Reporter) Info(message string, attributes ...any) {
	r.log(slog.LevelInfo, message, attributes)
}

// log counts a panic of the logger as one more failure. There is nowhere to write it.
func (r *Reporter) log(level slog.Level, message string, attributes []any) {
	defer func() {
		if recover() != nil {
			r.failures.Add(1)
		}
	}()
	r.logger.Log(context.Background(), level, message, slices.Concat(r.attributes, attributes)...)
}

// Failures returns how many failures have been reported.
func (r *Reporter) Failures() int64 {
	return r.failures.Load()
}
