package admin

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/addon/source"
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/objects"
)

// limits bound what clients can take of the program. The package comment states them.
type limits struct {
	connections    int
	requestBytes   int64
	requestTimeout time.Duration
	// A client must take bytesPerSecond, and may fall behind that by patience.
	bytesPerSecond int
	patience       time.Duration
}

func defaultLimits() limits {
	return limits{connections: 16, requestBytes: 64 << 10, requestTimeout: 2 * time.Second, bytesPerSecond: 2 << 20, patience: 10 * time.Second}
}

// Serve makes db answer on a socket in its directory, and returns at once. Closing db
// ends every request and removes the socket. One that a crash has left is replaced.
//
// db must be from [store.Open], and not read-only: the command can read a database
// on etcd, or beside another reader, by itself. A second call does nothing.
func Serve(db *store.DB) error {
	if err := serve(db, defaultLimits()); err != nil {
		return fmt.Errorf("the admin socket: %w", err)
	}
	return nil
}

// starting keeps two calls for one DB from replacing each other's socket.
var starting sync.Mutex

func serve(db *store.DB, limits limits) error {
	inside, err := access.Store(db)
	if err != nil {
		return err
	}
	local, err := source.Local(db)
	if err != nil {
		return err
	}
	if inside.Directory() == "" || inside.Tasks().ReadOnly() {
		return errors.New("it needs a DB that is open for writing in a directory, not one that is read-only, in memory or on etcd")
	}
	s := &server{limits: limits, db: db, inside: inside, source: local, session: rand.Text()}

	starting.Lock()
	defer starting.Unlock()
	// The socket is made within the task, so only while the DB has the directory's lock.
	listening := make(chan error, 1)
	_, err = inside.Tasks().Go(context.Background(), func(ctx context.Context) { s.run(ctx, listening) })
	if err != nil {
		return err
	}
	return <-listening
}

type server struct {
	limits
	db      *store.DB
	inside  *objects.Store
	source  source.Source
	session string
}

func (s *server) run(ctx context.Context, listening chan<- error) {
	dir := s.inside.Directory()
	if conn, err := dial(ctx, dir); err == nil { // the lock is the DB's, so the socket is too
		listening <- conn.Close()
		return
	}
	listener, err := listen(dir)
	listening <- err
	if err != nil {
		return
	}
	var running sync.WaitGroup
	running.Go(func() { s.accept(ctx, listener, &running) })
	<-ctx.Done()
	err = errors.Join(listener.Close(), removeSocket(socketIn(dir)))
	running.Wait()
	if err != nil {
		s.inside.Tasks().Reporter().Warn("the admin socket could not be removed", err)
	}
}

func (s *server) accept(ctx context.Context, listener net.Listener, running *sync.WaitGroup) {
	slots := make(chan struct{}, s.connections)
	for ctx.Err() == nil {
		slots <- struct{}{} // Close ends every request, and so frees one
		conn, err := listener.Accept()
		if err == nil {
			running.Go(func() {
				defer func() { <-slots }()
				s.answer(ctx, conn)
			})
			continue
		}
		<-slots
		if ctx.Err() == nil { // the process may be out of file descriptors for a while
			s.inside.Tasks().Reporter().Warn("the admin socket could not accept a client", err)
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}
}

// answer serves one request. It stops when the DB closes, and when the client hangs up.
func (s *server) answer(ctx context.Context, conn net.Conn) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchers.Go(func() {
		<-ctx.Done()
		_ = conn.Close()
	})

	out := gob.NewEncoder(&pacedWriter{conn: conn, limits: s.limits, credit: s.patience})
	req, err := s.readRequest(conn)
	if err == nil {
		watchers.Go(func() {
			_, _ = conn.Read(make([]byte, 1)) // a client sends nothing more
			cancel()
		})
		err = s.handle(ctx, req, func(r response) error { return out.Encode(r) })
	}
	switch {
	case req.Method == methodBackup && errors.Is(err, os.ErrDeadlineExceeded):
		s.inside.Tasks().Reporter().Warn("a backup through the admin socket was given up, as its client was too slow", err)
	case err != nil && ctx.Err() == nil:
		_ = out.Encode(response{Failure: failureOf(err)})
	}
}

func (s *server) readRequest(conn net.Conn) (req request, err error) {
	defer errs.Recover(&err, "decoding the request")
	if err := conn.SetReadDeadline(time.Now().Add(s.requestTimeout)); err != nil {
		return req, err
	}
	if err := gob.NewDecoder(io.LimitReader(conn, s.requestBytes)).Decode(&req); err != nil {
		return request{}, fmt.Errorf("the request is unreadable, or larger than %d bytes: %w", s.requestBytes, err)
	}
	return req, conn.SetReadDeadline(time.Time{})
}
