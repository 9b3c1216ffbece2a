package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"
)

// The program is a server if these are set.
const backendVariable, dirVariable = "LOGBOOK_BENCH_BACKEND", "LOGBOOK_BENCH_DIR"

// serverProcess is this program, started again to serve.
type serverProcess struct {
	dir   string
	cmd   *exec.Cmd
	stdin io.Closer
	log   bytes.Buffer
}

func startServer(ctx context.Context, backend, dir string) (*serverProcess, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &serverProcess{dir: dir, cmd: exec.CommandContext(ctx, self)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), backendVariable+"="+backend, dirVariable+"="+dir), &p.log
	p.stdin, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return p, p.cmd.Start()
}

func (p *serverProcess) stop() error {
	if err := errors.Join(p.stdin.Close(), p.cmd.Wait()); err != nil {
		return fmt.Errorf("the server failed: %w: %s", err, p.log.Bytes()[max(0, p.log.Len()-2000):])
	}
	return nil
}

// usage returns the CPU time and the peak resident memory of the server so far.
func (p *serverProcess) usage() (cpu time.Duration, peakBytes uint64, err error) {
	process, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0, 0, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return time.Duration(stat.CPUTime() * float64(time.Second)), status.VmHWM, errors.Join(statErr, statusErr)
}
