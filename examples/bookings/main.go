// Bookings is a small service that books rooms, and never books one twice. It is meant to be copied.
//
//	go run ./examples/bookings
//	curl localhost:8080/bookings -d '{"room": "blue", "from": "2100-01-04T09:00:00Z", "until": "2100-01-04T10:00:00Z", "guests": ["sales"]}'
//	curl 'localhost:8080/bookings?where=guest=sales'
//	curl localhost:8080/usage/blue
//	curl -X DELETE 'localhost:8080/bookings?where=room=blue'
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/logbook/logbook/store"
)

func main() {
	dir := flag.String("data-dir", "bookings-data", "the directory of the database")
	address := flag.String("listen", "localhost:8080", "the address to serve at")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, *dir, listener)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, listener net.Listener) (err error) {
	db, err := store.Open(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	s, err := newService(db)
	if err != nil {
		return err
	}

	server := &http.Server{Handler: s.routes(), ReadTimeout: 10 * time.Second}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return s.countUsage(ctx) })
	tasks.Go(func() error { return server.Serve(listener) })
	<-ctx.Done()
	_ = server.Close()
	if err := tasks.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
