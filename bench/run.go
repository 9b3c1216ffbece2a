package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"unicode"
)

// Result is one figure.
type Result struct {
	Backend string
	// Row says what was measured, such as "Create/writers=16".
	Row string
	// Value is better the higher it is if Unit ends in "/s", and otherwise the lower.
	Value float64
	Unit  string
	// Failure, if set, is the error or the wrong answer that took the place of a value.
	Failure string
}

type workload struct {
	name string
	run  func(*trial) error
}

// The last five share one loaded store, and the last two alter it.
var workloads = []workload{
	{"create", creates}, {"update", updates}, {"latency", latency}, {"fanout", fanOut},
	{"changing", changing}, {"informers", informers},
	{"reads", reads}, {"first-reads", firstReads}, {"reopen", reopen}, {"mixed", mixed}, {"churn", churn},
}

func workloadNames() []string {
	return namesOf(workloads, func(w workload) string { return w.name })
}

func (b Backend) check() error {
	if b.Name == "" || strings.ContainsFunc(b.Name, unicode.IsSpace) || b.Open == nil {
		return fmt.Errorf("the backend %q needs a Name with no spaces, and an Open", b.Name)
	}
	return checkWorkloads(b.Workloads)
}

func (b Backend) workloads(config Config) []workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !includes(b.Workloads, w.name) || !includes(config.Workloads, w.name) })
}

// Run measures a backend once, in this process, which should be otherwise idle.
// A failure ends its workload, and is a result, not an error.
func Run(ctx context.Context, backend Backend, config Config) ([]Result, error) {
	return eachWorkload(ctx, backend, config, func(w workload, config Config) []Result { return runWorkload(ctx, backend, w, config) })
}

// eachWorkload gives run a config whose Dir is the backend's alone.
func eachWorkload(ctx context.Context, backend Backend, config Config, run func(workload, Config) []Result) (results []Result, err error) {
	config, err = config.complete()
	if err := errors.Join(err, backend.check()); err != nil {
		return nil, err
	}
	config.Dir, err = os.MkdirTemp(config.Dir, "bench")
	if err != nil {
		return nil, err
	}
	for _, w := range backend.workloads(config) {
		if ctx.Err() == nil {
			results = append(results, run(w, config)...)
		}
	}
	return results, errors.Join(ctx.Err(), os.RemoveAll(config.Dir))
}

func runWorkload(ctx context.Context, backend Backend, w workload, config Config) []Result {
	t := &trial{Config: config, backend: backend, random: rand.New(rand.NewPCG(config.Seed, 0)), row: w.name}
	t.ctx, t.abort = context.WithCancelCause(ctx)
	err := w.run(t)
	if cause := context.Cause(t.ctx); cause != nil { // the first failure; later ones are its effects
		err = cause
	}
	t.abort(nil)
	t.background.Wait()
	err = errors.Join(err, t.close())
	if err != nil {
		t.results = append(t.results, Result{Backend: backend.Name, Row: t.row, Failure: err.Error()})
	}
	return t.results
}
