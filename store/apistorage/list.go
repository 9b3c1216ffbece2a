package apistorage

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/objects"
)

func (s *resourceStorage) GetList(ctx context.Context, key string, opts storage.ListOptions, list runtime.Object) error {
	prefix, err := s.fullKey(key, opts.Recursive)
	if err != nil {
		return err
	}
	query, err := s.query(prefix, opts)
	if err != nil {
		return err
	}
	corrupt := corruptObjects{resource: s.resource}
	if s.reportsCorruption {
		query.Skip = corrupt.add
	}

	page, listErr := s.handle.List(ctx, query)
	if err := s.setItems(list, page); err != nil {
		return err
	}
	switch {
	case apierrors.IsResourceExpired(listErr):
		return expiredList(prefix, query.Start)
	case len(corrupt.causes) > 0:
		return corrupt.status(listErr)
	case listErr != nil:
		return listError(listErr)
	}

	var token string
	if page.Next != "" {
		token, err = storage.EncodeContinue(page.Next, prefix, page.Rev)
		if err != nil {
			return err
		}
	}
	opts.Predicate.SetShardInfoOnList(list)
	return versioner.UpdateList(list, uint64(page.Rev), token, page.Remaining)
}

func (s *resourceStorage) query(prefix string, opts storage.ListOptions) (objects.Query, error) {
	exactRevision, start, err := storage.ValidateListOptions(prefix, versioner, opts)
	if err != nil {
		return objects.Query{}, err
	}
	query := objects.Query{Selection: s.selection(prefix, opts), Start: start, Limit: opts.Predicate.Limit}
	if exactRevision > 0 {
		query.Rev, query.Exact = exactRevision, true
		return query, nil
	}
	query.Rev, err = parseRevision(opts.ResourceVersion)
	if err != nil {
		return query, invalidVersion(err)
	}
	return query, nil
}
