package main

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
)

// keptAfterItsEnd is how long a booking that is over can still be looked up.
const keptAfterItsEnd = 30 * 24 * time.Hour

type service struct {
	db       *store.DB
	bookings *store.Collection[*Booking]
	usage    *store.Collection[*Usage]
}

func newService(db *store.DB) (*service, error) {
	bookings, err := store.NewCollection(db, store.Resource[*Booking]{
		APIVersion: "example.com/v1", Name: "bookings", ClusterScoped: true,
		Fields: map[string]func(*Booking) string{
			"room":      func(b *Booking) string { return b.Room },
			"reference": func(b *Booking) string { return b.Reference },
		},
		MultiValuedFields: map[string]func(*Booking) []string{"guest": func(b *Booking) []string { return b.Guests }},
		IndexedFields:     []string{"room", "guest"},
		UniqueFields:      []string{"reference"},
		TTLFunc:           func(b *Booking) time.Duration { return time.Until(b.Until.Add(keptAfterItsEnd)) },
		Admit:             validate,
	})
	if err != nil {
		return nil, err
	}
	usage, err := store.NewCollection(db, store.Resource[*Usage]{APIVersion: "example.com/v1", Name: "usages", ClusterScoped: true})
	return &service{db, bookings, usage}, err
}

// validate sees every write. It lets no change take another room or time, so only book has to look for overlaps.
func validate(b, old *Booking) (*Booking, error) {
	switch {
	case len(validation.IsDNS1123Label(b.Room)) > 0 || !b.From.Before(b.Until):
		return nil, apierrors.NewBadRequest(`a booking needs a room with a name like "blue-2", and must end after it begins`)
	case old != nil && (b.Room != old.Room || !b.From.Equal(old.From) || !b.Until.Equal(old.Until)):
		return nil, apierrors.NewBadRequest("the room and the times cannot be changed: cancel, and book again")
	}
	return b, nil
}

// book stores a booking unless its room is taken. Of any number of rivals, one gets the room.
func (s *service) book(ctx context.Context, wanted *Booking) (booked *Booking, err error) {
	ofRoom := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("room", wanted.Room).String()}
	err = s.db.Transact(ctx, func(tx *store.Tx) error {
		others, err := s.bookings.In(tx).List("", ofRoom)
		if err != nil {
			return err
		}
		for _, other := range others {
			if other.From.Before(wanted.Until) && wanted.From.Before(other.Until) {
				return apierrors.NewConflict(schema.GroupResource{Resource: "room"}, wanted.Room, fmt.Errorf("%s has it then", other.Name))
			}
		}
		booked, err = s.bookings.In(tx).Create(wanted)
		return err
	})
	return booked, err
}

// countUsage counts each booking once, across restarts and crashes, until ctx ends.
func (s *service) countUsage(ctx context.Context) error {
	return s.bookings.Consume(ctx, "usage", func(tx *store.Tx, change store.Change[*Booking]) error {
		if change.Type != watch.Added {
			return nil
		}
		usage, err := s.usage.In(tx).Get("", change.Object.Room)
		if apierrors.IsNotFound(err) {
			usage, err = s.usage.In(tx).Create(&Usage{ObjectMeta: metav1.ObjectMeta{Name: change.Object.Room}})
		}
		if err != nil {
			return err
		}
		usage.Bookings++
		_, err = s.usage.In(tx).Update(usage)
		return err
	})
}
