package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// backupName sorts by time, and is a file name on every system.
const backupName = "20060102T150405.000Z"

type archive struct {
	options
	out    io.Writer
	db     *store.DB
	mirror *mirror.Mirror[*corev1.Event]
	events *series.Events
}

func openArchive(o options, sources []mirror.Source, out io.Writer) (a *archive, err error) {
	a = &archive{options: o, out: out}
	if err := os.MkdirAll(a.backups(), 0o700); err != nil {
		return nil, err
	}
	a.db, err = store.Open(a.live())
	if err != nil {
		return nil, err
	}
	if err := admin.Serve(a.db); err != nil { // some file systems have no sockets
		slog.Warn("only the backups can be read while this runs", "error", err)
	}
	if err := a.follow(sources); err != nil {
		return nil, errors.Join(err, a.db.Close())
	}
	return a, nil
}

func (a *archive) follow(sources []mirror.Source) (err error) {
	a.mirror, a.events, err = mirror.NewEventArchive(a.db, series.Config{TTL: a.ttl})
	if err != nil {
		return err
	}
	for _, source := range sources {
		if err := a.mirror.Follow(source); err != nil {
			return err
		}
	}
	return nil
}

func (a *archive) live() string {
	return filepath.Join(a.dir, "live")
}

func (a *archive) backups() string {
	return filepath.Join(a.dir, "backups")
}

func (a *archive) backUpUntilDone(ctx context.Context) error {
	const greeting = "Archiving the Events of %q, with a backup every %v and when interrupted. To follow them:\n  logbook events %s -A -w\n"
	if _, err := fmt.Fprintf(a.out, greeting, a.contexts, a.every, a.live()); err != nil {
		return err
	}
	ticker := time.NewTicker(a.every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return a.backUp(context.WithoutCancel(ctx))
		case <-ticker.C:
			if err := a.backUp(ctx); err != nil && ctx.Err() == nil {
				slog.Error("the backup failed; archiving goes on", "error", err)
			}
		}
	}
}

// backUp writes a backup, deletes the oldest beyond -keep, and reports on each source.
func (a *archive) backUp(ctx context.Context) error {
	dir := filepath.Join(a.backups(), time.Now().UTC().Format(backupName))
	if err := a.db.Backup(ctx, dir); err != nil {
		return err
	}
	if err := a.prune(); err != nil {
		return err
	}
	var report strings.Builder
	for _, status := range a.mirror.Status() {
		fmt.Fprintf(&report, "%s: %s", status.Source, status.State)
		if status.Err != nil {
			fmt.Fprintf(&report, " %q", status.Err)
		}
		report.WriteString("\n")
	}
	_, err := fmt.Fprintf(a.out, "%sWrote a backup. To read it:\n  logbook events %s -A\n", &report, dir)
	return err
}

// prune deletes only what is named as a backup.
func (a *archive) prune() error {
	entries, err := os.ReadDir(a.backups())
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		_, err := time.Parse(backupName, entry.Name())
		return err != nil
	})
	for _, old := range entries[:max(len(entries)-a.keep, 0)] {
		if err := os.RemoveAll(filepath.Join(a.backups(), old.Name())); err != nil {
			return err
		}
	}
	return nil
}
