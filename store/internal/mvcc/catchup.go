package mvcc

import "context"

// CatchUp makes a read that follows it see every write that returned before it,
// through any engine. Without a shared log that needs nothing.
func (e *Engine) CatchUp(ctx context.Context) error {
	if err := e.tasks.CheckOpen(ctx); err != nil || e.shared == nil {
		return err
	}
	return e.shared.CatchUp(ctx)
}

// catchUpTo catches up only if rev, which another engine may have given out, is not here yet.
func (e *Engine) catchUpTo(ctx context.Context, rev int64) error {
	if e.shared != nil && rev > e.State().Head {
		return e.CatchUp(ctx)
	}
	return e.tasks.CheckOpen(ctx)
}

// IsStale catches up with a shared log, and reports whether key is then at another
// revision than rev, which [Engine.Peek] gave.
func (e *Engine) IsStale(ctx context.Context, key string, rev int64) (bool, error) {
	if e.shared == nil {
		return false, nil
	}
	err := e.CatchUp(ctx)
	return err == nil && !e.IsLive(key, rev), err
}

// Head returns the newest revision that any engine on the log has given out.
func (e *Engine) Head(ctx context.Context) (int64, error) {
	if err := e.CatchUp(ctx); err != nil {
		return 0, err
	}
	return e.State().Head, nil
}
