package admin

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// remote is the program that has a database open.
type remote struct {
	dir     string
	session string // empty until it has said hello
}

// call makes a request that has one response.
func (r remote) call(ctx context.Context, req request) (response, error) {
	answer, err := r.send(ctx, req)
	if err != nil {
		return response{}, err
	}
	defer answer.close()
	return answer.next()
}

func (r remote) send(ctx context.Context, req request) (*answer, error) {
	if r.dir == "" {
		return nil, errors.New("it needs a Client from Dial")
	}
	conn, err := dial(ctx, r.dir)
	switch {
	case ctx.Err() != nil && err != nil:
		return nil, context.Cause(ctx)
	case r.session != "" && (errors.Is(err, fs.ErrNotExist) || isRefused(err)):
		return nil, errs.Unavailable(fmt.Errorf("%w: its program has stopped", errs.ErrClosed))
	case err != nil:
		return nil, err
	}
	a := &answer{ctx: ctx, conn: conn, decoder: gob.NewDecoder(conn), unlink: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	req.Session = r.session
	_ = gob.NewEncoder(conn).Encode(req) // if that fails, the answer or its absence tells why
	return a, nil
}

// answer is the responses to one request.
type answer struct {
	ctx     context.Context
	conn    net.Conn
	decoder *gob.Decoder
	unlink  func() bool
}

func (a *answer) next() (r response, _ error) {
	switch err := a.decoder.Decode(&r); {
	case a.ctx.Err() != nil:
		return r, context.Cause(a.ctx)
	case err != nil:
		return r, errs.Unavailable(fmt.Errorf("%w, or its program gave up on a client this slow: the answer broke off: %w", errs.ErrClosed, err))
	case r.Failure != nil:
		return r, r.Failure
	}
	return r, nil
}

func (a *answer) close() {
	a.unlink()
	_ = a.conn.Close()
}
