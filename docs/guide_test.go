package docs_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
)

// This file has each Go block of collections.md, word for word.

type Booking struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Room      string   `json:"room"`
	Guests    []string `json:"guests,omitempty"`
	Reference string   `json:"reference,omitempty"`
}

func (b *Booking) DeepCopyObject() runtime.Object {
	c := *b
	c.ObjectMeta, c.Guests = *b.DeepCopy(), slices.Clone(b.Guests)
	return &c
}

type BookingV2 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Rooms []string `json:"rooms"`
}

func (b *BookingV2) DeepCopyObject() runtime.Object {
	return &BookingV2{b.TypeMeta, *b.DeepCopy(), slices.Clone(b.Rooms)}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bookingResource() store.Resource[*Booking] {
	resource := store.Resource[*Booking]{
		APIVersion: "example.com/v1",
		Name:       "bookings",
		Fields: map[string]func(*Booking) string{
			"room":      func(b *Booking) string { return b.Room },
			"reference": func(b *Booking) string { return b.Reference },
		},
		MultiValuedFields: map[string]func(*Booking) []string{
			"guest": func(b *Booking) []string { return b.Guests },
		},
		IndexedFields: []string{"room", "guest"},
		UniqueFields:  []string{"reference"},
	}
	resource.Admit = func(b, _ *Booking) (*Booking, error) {
		if b.Room == "" {
			return nil, apierrors.NewBadRequest("a booking needs a room")
		}
		return b, nil
	}
	resource.TTLFunc = func(b *Booking) time.Duration {
		if b.Labels["tentative"] == "true" {
			return 15 * time.Minute
		}
		return 0 // it stays
	}
	return resource
}

func newBooking(name, room string, guests ...string) *Booking {
	return &Booking{ObjectMeta: metav1.ObjectMeta{Namespace: "hq", Name: name}, Room: room, Guests: guests}
}

// twoBookings returns a database whose changes have the versions 2 and 3.
func twoBookings(ctx context.Context) (*store.DB, *store.Collection[*Booking]) {
	db := must(store.OpenMemory())
	bookings := must(store.NewCollection(db, bookingResource()))
	must(bookings.Create(ctx, newBooking("review", "blue", "legal", "sales")))
	must(bookings.Create(ctx, newBooking("training", "red", "sales")))
	return db, bookings
}

func Example_writeAndRead() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "guide"))
	defer func() { must(dir, os.RemoveAll(dir)) }()
	db := must(store.Open(dir)) // or store.OpenMemory()
	defer db.Close()
	bookings := must(store.NewCollection(db, store.Resource[*Booking]{APIVersion: "example.com/v1", Name: "bookings"}))

	created := must(bookings.Create(ctx, &Booking{ObjectMeta: metav1.ObjectMeta{Namespace: "hq", Name: "review"}, Room: "blue"}))

	must(bookings.Modify(ctx, "hq", "review", func(b *Booking) error {
		b.Guests = append(b.Guests, "sales")
		return nil
	}))
	must(bookings.Patch(ctx, "hq", "review", types.MergePatchType, []byte(`{"room": "red"}`)))

	_, err := bookings.Update(ctx, created) // its resourceVersion is stale by now
	fmt.Println(apierrors.IsConflict(err))  // true
	// Output: true
}

func Example_select() {
	ctx := context.Background()
	db, bookings := twoBookings(ctx)
	defer db.Close()
	list := must(bookings.List(ctx, "hq", metav1.ListOptions{FieldSelector: "guest=sales,room!=red"}))
	fmt.Println(len(list.Items), list.Items[0].Name)
	// Output: 1 review
}

func Example_transaction() {
	ctx, wanted, errTaken := context.Background(), newBooking("party", "blue"), errors.New("the room is taken")
	db, bookings := twoBookings(ctx)
	defer db.Close()
	err := db.Transact(ctx, func(tx *store.Tx) error {
		others, err := bookings.In(tx).List("hq", metav1.ListOptions{FieldSelector: "room=blue"})
		if err != nil {
			return err
		}
		if len(others) > 0 {
			return errTaken
		}
		_, err = bookings.In(tx).Create(wanted)
		return err
	})
	fmt.Println(err)
	// Output: the room is taken
}

func Example_follow() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	db, bookings := twoBookings(ctx)
	defer db.Close()
	const since = "2"
	for change, err := range bookings.Changes(ctx, "hq", since) {
		fmt.Println(must(change, err).Type, change.Object.Name) // change.Previous is the object before
	}

	w := must(bookings.Watch(ctx, "hq", metav1.ListOptions{ResourceVersion: since}))
	defer w.Stop()
	event := <-w.ResultChan()

	source := bookings.ListWatch("hq").WithFieldSelector("room=blue")
	informer := cache.NewSharedIndexInformer(source, &Booking{}, 0, nil)
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	fmt.Println(event.Object.(*Booking).Name, informer.GetStore().ListKeys())
	// Output:
	// ADDED training
	// training [hq/review]
}

func Example_consume() {
	ctx, cancel := context.WithCancel(context.Background())
	db, bookings := twoBookings(ctx)
	defer db.Close()
	events := must(store.NewCollection(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events"}))
	audited := must(events.Watch(ctx, "hq", metav1.ListOptions{}))
	go func() {
		defer cancel()
		for range 2 {
			fmt.Println((<-audited.ResultChan()).Object.(*corev1.Event).Message)
		}
	}()
	err := bookings.Consume(ctx, "audit", func(tx *store.Tx, change store.Change[*Booking]) error {
		_, err := events.In(tx).Create(&corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: change.Object.Namespace, GenerateName: "audit-"},
			Message:    fmt.Sprint(change.Type, " ", change.Object.Name),
		})
		return err
	})
	fmt.Println(err)
	// Unordered output:
	// ADDED review
	// ADDED training
	// <nil>
}

func Example_newVersion() {
	ctx := context.Background()
	db, _ := twoBookings(ctx)
	defer db.Close()
	bookings := must(store.NewCollection(db, store.Resource[*BookingV2]{
		APIVersion: "example.com/v2",
		Name:       "bookings",
		Kind:       "Booking",
		Conversions: []store.Conversion[*BookingV2]{
			store.ConvertFrom("example.com/v1", func(old *Booking) (*BookingV2, error) {
				return &BookingV2{ObjectMeta: old.ObjectMeta, Rooms: []string{old.Room}}, nil
			}),
		},
	}))
	rewritten, err := bookings.Rewrite(ctx)
	fmt.Println(rewritten, err, must(bookings.Get(ctx, "hq", "review")).Rooms)
	// Output: 2 <nil> [blue]
}
