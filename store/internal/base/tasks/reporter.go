package tasks

import (
	"log/slog"
	"sync/atomic"
)

// Reporter logs and counts the failures that have no caller to be returned to.
// Call it with no lock held, as a user's logger may itself use the database.
type Reporter struct {
	logger   *slog.Logger
	failures *atomic.Int64
}

// NewReporter returns a reporter that writes to logger.
func NewReporter(logger *slog.Logger) *Reporter {
	return &Reporter{logger: logger, failures: new(atomic.Int64)}
}

// With returns a reporter that adds the attributes to each line, and shares r's count.
func (r *Reporter) With(attributes ...any) *Reporter {
	return &Reporter{logger: r.logger.With(attributes...), failures: r.failures}
}

// Warn reports a failure that will be retried. The attributes are slog's pairs of key and value.
func (r *Reporter) Warn(message string, err error, attributes ...any) {
	r.failures.Add(1)
	r.logger.Warn(message, append(attributes, "error", err)...)
}

// Error reports a failure that lost something, or that needs an operator.
func (r *Reporter) Error(message string, err error, attributes ...any) {
	r.failures.Add(1)
	r.logger.Error(message, append(attributes, "error", err)...)
}

// Info logs something that is no failure, and does not count it.
func (r *Reporter) Info(message string, attributes ...any) {
	r.logger.Info(message, attributes...)
}

// Failures returns how many failures have been reported.
func (r *Reporter) Failures() int64 {
	return r.failures.Load()
}
