package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"time"
)

// Each workload has a process of its own, so that none pays for another's garbage.

const jobVariable = "LOGBOOK_BENCH_JOB"

type job struct {
	Backend, Workload, Dir string
}

func (j job) resultsFile() string {
	return filepath.Join(j.Dir, j.Workload+".json")
}

// runInSubprocess runs this program again, with the same flags and a job.
func (c *command) runInSubprocess(ctx context.Context, backend Backend, w workload, dir string) []Result {
	results, err := job{backend.Name, w.name, dir}.start(ctx)
	if err != nil {
		results = []Result{{Backend: backend.Name, Row: w.name, Failure: err.Error()}}
	}
	return results
}

func (j job) start(ctx context.Context) (results []Result, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(j) // strings always marshal
	cmd := exec.CommandContext(ctx, self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("its process failed: %w: %.2000s", err, output)
	}
	encoded, err = os.ReadFile(j.resultsFile())
	if err != nil {
		return nil, err
	}
	return results, json.Unmarshal(encoded, &results)
}

// runJob is what the subprocess of runInSubprocess does.
func (c *command) runJob(ctx context.Context, encoded string) (err error) {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return fmt.Errorf("%s: %w", jobVariable, err)
	}
	backend := slices.IndexFunc(c.Backends, func(b Backend) bool { return b.Name == j.Backend })
	w := slices.Index(workloadNames(), j.Workload)
	if backend < 0 || w < 0 {
		return fmt.Errorf("%s names no backend and workload of this program", jobVariable)
	}
	if c.profile {
		var profile bytes.Buffer
		if err := pprof.StartCPUProfile(&profile); err != nil {
			return err
		}
		defer func() {
			pprof.StopCPUProfile()
			err = errors.Join(err, os.WriteFile(filepath.Join(c.out, j.Backend+"-"+j.Workload+".pprof"), profile.Bytes(), 0o644))
		}()
	}
	c.config.Dir = j.Dir
	results, err := json.Marshal(runWorkload(ctx, c.Backends[backend], workloads[w], c.config))
	if err != nil {
		return err
	}
	return os.WriteFile(j.resultsFile(), results, 0o600)
}
