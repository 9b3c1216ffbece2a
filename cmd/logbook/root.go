package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInUse       = 3
	exitDamaged     = 4
	exitInterrupted = 130
)

// usageError is a fault in the command line, and not in the database.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int) {
	c := newConsole(stdin, stdout, stderr)
	root, parsed := rootCommand(c), false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetOut(c.out)
	root.SetErr(c)

	cmd, err := root.ExecuteContextC(ctx)
	err = cmp.Or(err, c.out.Flush())
	if err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) {
		c.note("logbook: interrupted")
		return exitInterrupted
	}
	c.note("logbook: %v", strings.TrimSpace(err.Error()))
	switch _, isUsage := errors.AsType[usageError](err); {
	case isUsage || !parsed:
		c.note("Run %q for examples.", cmd.CommandPath()+" --help")
		return exitUsage
	case errors.Is(err, store.ErrInUse):
		c.note("Stop the program that has it open, or use a backup of it.")
		return exitInUse
	case errors.Is(err, store.ErrDamaged):
		return exitDamaged
	}
	return exitFailed
}

func rootCommand(c *console) *cobra.Command {
	root := &cobra.Command{
		Use: "logbook",
		Long: `Look at and look after a Logbook database: a backup, or a program's directory.
While the program runs, it answers through a socket there if it calls admin.Serve.
It must have stopped for check, import, fold, restore and an export to etcd.

Exit codes: 0 done, 1 failed, 2 bad command line, 3 the database is in use,
4 it is damaged, 130 interrupted.`,
		Example: `  kubectl get events -A -o json | logbook import ./data -
  logbook events ./data -A
  logbook stats ./data
  logbook get ./data pods -A -w`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	addGroup(root, "Read, leaving the directory as it is:",
		statsCommand(c), getCommand(c), historyCommand(c), changesCommand(c), eventsCommand(c), exportCommand(c), checkCommand(c), backupCommand(c))
	addGroup(root, "Write:",
		importCommand(c), restoreCommand(c), foldCommand(c), compactCommand(c), shrinkCommand(c))
	addGroup(root, "Serve:", serveCommand(c))
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// arguments checks their number. It refuses an empty one, which usually comes from an unset shell variable.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		for i, arg := range args {
			if arg == "" {
				return fmt.Errorf("argument %d is empty", i+1)
			}
		}
		return nil
	}
}
