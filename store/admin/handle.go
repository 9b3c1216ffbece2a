package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
)

// recordOverhead is what a record counts for in a page beyond its size, so that tiny ones fill it too.
const recordOverhead = 64

func (s *server) handle(ctx context.Context, req request, send func(response) error) (err error) {
	defer errs.Recover(&err, "the admin socket")
	if req.Method != methodHello && req.Session != s.session {
		return errs.Unavailable(fmt.Errorf("%w: its program has been restarted", errs.ErrClosed))
	}
	var r response
	switch req.Method {
	case methodHello:
		r.Session = s.session
	case methodState:
		r.State, err = s.source.State(ctx)
	case methodStats:
		r.Stats, err = json.Marshal(s.db.Stats())
	case methodCatalogue:
		r.Catalogue, err = s.source.Catalogue(ctx)
	case methodMeasure:
		r.Contents, err = s.source.Measure(ctx, req.Scope.Key)
	case methodScan:
		r, err = s.scanPage(ctx, req)
	case methodChanges:
		r, err = s.changesPage(ctx, req)
	case methodChangedAfter:
		r.Prefixes, err = s.source.ChangedAfter(ctx, req.Rev)
	case methodBackup:
		err = s.sendImage(ctx, send)
	case methodBackedUp:
		s.inside.NoteBackup(s.inside.Tasks().Now())
	case methodCompact:
		err = s.db.Compact(ctx, req.Version)
	case methodShrink:
		err = s.db.Shrink(ctx)
	default:
		err = apierrors.NewBadRequest(fmt.Sprintf("the program that has the database open is of a release that cannot %.64q", req.Method))
	}
	if err != nil {
		return err
	}
	return send(r)
}

func (s *server) scanPage(ctx context.Context, req request) (page response, _ error) {
	size := 0
	for r, err := range s.source.Scan(ctx, req.Scope, req.Start, req.Rev) {
		if err != nil {
			return page, err
		}
		page.Records = append(page.Records, encode(r))
		size += r.Size() + recordOverhead
		page.More = size >= record.PageBytes
		if page.More {
			break
		}
	}
	return page, nil
}

func (s *server) changesPage(ctx context.Context, req request) (page response, _ error) {
	if !strings.HasPrefix(req.Span.Scope.Key, req.Span.Resource) {
		return page, apierrors.NewBadRequest("the keys are not of the resource")
	}
	size := 0
	for change, err := range s.source.Changes(ctx, req.Span) {
		if err != nil {
			return page, err
		}
		previous := encode(change.Prev)
		page.Records, page.Previous = append(page.Records, encode(change.Record)), append(page.Previous, previous)
		size += change.Size() + len(previous) + recordOverhead
		page.More = size >= record.PageBytes
		if page.More {
			break
		}
	}
	return page, nil
}

// encode returns nothing for no record.
func encode(r *record.Record) []byte {
	if r == nil {
		return nil
	}
	return r.AppendTo(make([]byte, 0, r.Size()+recordOverhead))
}
