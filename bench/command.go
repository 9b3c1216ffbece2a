package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/logbook/logbook/bench/internal/bare"
)

// Suite is what a command compares.
type Suite struct {
	Backends []Backend
	// Kinds are those that the flag -kind can choose, besides [Events] and [Pods].
	Kinds []Kind
	Goals []Goal
}

// Goal is a figure that a backend should reach. The report says whether it has.
type Goal struct {
	Row, Backend string
	// Kind, if set, is the name of the only kind that the goal is for.
	Kind string
	// Ratio is how many times better than the best peer it should be, or than the backend Against.
	Ratio   float64
	Against string
	// AtMost, in place of Ratio, bounds the value itself.
	AtMost float64
}

// Main runs the command whose flags -help lists, and exits: with 1 if a row has
// failed, and with 2 if it could not run. A missed goal is no failure.
//
// It starts the program again for each workload, so call it first thing in main.
func Main(suite Suite) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	c := &command{Suite: suite}
	err := c.parse(os.Args[1:])
	if err == nil {
		err = c.run(ctx)
	}
	stop()
	switch {
	case err == nil:
		os.Exit(0)
	case errors.Is(err, errRowFailed):
		os.Exit(1)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(2)
}

var errRowFailed = errors.New("a row has failed")

type command struct {
	Suite
	config  Config
	runs    int
	out     string
	profile bool
}

func (c *command) run(ctx context.Context) error {
	if encoded := os.Getenv(jobVariable); encoded != "" {
		return c.runJob(ctx, encoded)
	}
	if err := os.MkdirAll(c.out, 0o750); err != nil {
		return err
	}
	var results []Result
	for run := 1; run <= c.runs; run++ { // outermost, so that all backends share a slow spell of the machine
		limit, err := c.measureDiskBaseline()
		if err != nil {
			return err
		}
		results = append(results, limit)
		for _, backend := range c.Backends {
			more, err := eachWorkload(ctx, backend, c.config, func(w workload, config Config) []Result {
				fmt.Fprintf(os.Stderr, "run %d of %d: %s: %s\n", run, c.runs, backend.Name, w.name)
				return c.runInSubprocess(ctx, backend, w, config.Dir)
			})
			if err != nil {
				return err
			}
			results = append(results, more...)
		}
	}
	return c.publish(results)
}

// diskBaseline is the backend name under which the bare disk's rate of syncs is reported.
const diskBaseline = "limit"

func (c *command) measureDiskBaseline() (_ Result, err error) {
	dir, err := os.MkdirTemp(c.config.Dir, "bench")
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	log, err := bare.Create(dir)
	if err != nil {
		return Result{}, err
	}
	began, appends := time.Now(), 0.0
	for ; err == nil && (appends == 0 || time.Since(began) < c.config.Duration/2); appends++ {
		err = log.Append()
	}
	return Result{Backend: diskBaseline, Row: "AppendAndSync", Value: appends / time.Since(began).Seconds(), Unit: "ops/s"}, errors.Join(err, log.Close())
}

func (c *command) publish(results []Result) error {
	r := newReport(c, results)
	table := r.table()
	fmt.Print(table)
	var err error
	for name, content := range map[string]string{"results.txt": r.benchstat(), "table.md": table, "chart.svg": r.chart()} {
		err = errors.Join(err, os.WriteFile(filepath.Join(c.out, name), []byte(content), 0o644))
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "wrote results.txt, table.md and chart.svg in %s\n", c.out)
	if len(r.failures()) > 0 {
		return errRowFailed
	}
	return nil
}
