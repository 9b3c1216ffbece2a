// Command logbook looks at and looks after a Logbook database, even one that is in
// use, if its program calls admin.Serve.
//
//	logbook import ./data events.json
//	logbook events ./data -A
//	logbook backup ./data ./monday
//	logbook serve ./data --listen-client-urls unix:///run/logbook.sock
//
// "logbook help" lists the subcommands, and docs/command.md is the manual.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so a second signal kills, which is safe too
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
