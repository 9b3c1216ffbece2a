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
	"github.com/logbook/logbook/store/internal/log/disk/volume"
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
//
// A full disk is no error: that is logged, and the socket is made once there is room.
func Serve(db *store.DB) error {
	if err := serve(db, defaultLimits(), listen); err != nil {
		return fmt.Errorf("the admin socket: %w", err)
	}
	return nil
}

type listenFunc func(dir string) (net.Listener, error)

// retryDelay is for a lack of disk space or of file descriptors.
const retryDelay = time.Second

func serve(db *store.DB, limits limits, listen listenFunc) error {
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
	s := &server{limits: limits, listen: listen, db: db, inside: inside, source: local, session: rand.Text()}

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
	listen  listenFunc
	db      *store.DB
	inside  *objects.Store
	source  source.Source
	session string
}

func (s *server) run(ctx context.Context, listening chan<- error) {
	listener, err := s.takeSocket(ctx)
	if volume.IsFull(err) {
		s.inside.Tasks().Reporter().Warn("the admin socket will be made once the disk has room", err)
		listening <- nil
		for err != nil && pause(ctx) {
			listener, err = s.takeSocket(ctx)
		}
	} else {
		listening <- err
	}
	if listener == nil {
		return
	}
	var running sync.WaitGroup
	running.Go(func() { s.accept(ctx, listener, &running) })
	<-ctx.Done()
	err = errors.Join(listener.Close(), removeSocket(socketIn(s.inside.Directory())))
	running.Wait()
	if err != nil {
		s.inside.Tasks().Reporter().Warn("the admin socket could not be removed", err)
	}
}

// taking keeps two calls for one DB from replacing each other's socket.
var taking sync.Mutex

// takeSocket returns no listener if an earlier call of Serve has the socket.
func (s *server) takeSocket(ctx context.Context) (net.Listener, error) {
	taking.Lock()
	defer taking.Unlock()
	switch conn, err := dial(ctx, s.inside.Directory()); {
	case err == nil: // the lock is the DB's, so the socket is too
		return nil, conn.Close()
	case ctx.Err() != nil:
		return nil, errs.Closed()
	}
	return s.listen(s.inside.Directory())
}

// pause waits before another attempt, and reports whether to make one.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryDelay):
		return true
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
			pause(ctx)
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

	req, err := s.readRequest(conn)
	paced := &pacedWriter{conn: conn, limits: s.limits, credit: s.patience}
	if req.Method == methodBackup {
		paced.holdsUpWrites = s.historyFillsTheRoom
	}
	out := gob.NewEncoder(paced)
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
