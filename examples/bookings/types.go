package main

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Booking holds a room from one time until another.
type Booking struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Room   string    `json:"room"`
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	Guests []string  `json:"guests,omitempty"`
	// Reference is the client's own name for the booking, which no other may have.
	Reference string `json:"reference,omitempty"`
}

// DeepCopyObject makes a Booking a Kubernetes object.
func (b *Booking) DeepCopyObject() runtime.Object {
	c := *b
	c.ObjectMeta, c.Guests = *b.DeepCopy(), slices.Clone(b.Guests)
	return &c
}

// Usage counts all the bookings that there have been of the room that it is named after.
type Usage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Bookings int `json:"bookings"`
}

// DeepCopyObject makes a Usage a Kubernetes object.
func (u *Usage) DeepCopyObject() runtime.Object {
	return &Usage{u.TypeMeta, *u.DeepCopy(), u.Bookings}
}
