package main

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
)

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	route(mux, "POST /bookings", func(r *http.Request) (*Booking, error) {
		wanted := &Booking{ObjectMeta: metav1.ObjectMeta{GenerateName: "booking-"}}
		if err := json.NewDecoder(r.Body).Decode(wanted); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		return s.book(r.Context(), wanted)
	})
	route(mux, "GET /bookings", func(r *http.Request) (*store.List[*Booking], error) {
		return s.bookings.List(r.Context(), "", metav1.ListOptions{FieldSelector: r.FormValue("where")})
	})
	route(mux, "PATCH /bookings/{name}", func(r *http.Request) (*Booking, error) {
		patch, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		return s.bookings.Patch(r.Context(), "", r.PathValue("name"), types.MergePatchType, patch)
	})
	route(mux, "DELETE /bookings", func(r *http.Request) (int, error) {
		if r.FormValue("where") == "" {
			return 0, apierrors.NewBadRequest("say which bookings to cancel, as in ?where=room=blue")
		}
		return s.bookings.DeleteCollection(r.Context(), "", metav1.ListOptions{FieldSelector: r.FormValue("where")})
	})
	route(mux, "GET /usage/{room}", func(r *http.Request) (*Usage, error) {
		return s.usage.Get(r.Context(), "", r.PathValue("room"))
	})
	return http.MaxBytesHandler(mux, 1<<20)
}

// route answers in JSON. The store's errors have their own HTTP codes.
func route[T any](mux *http.ServeMux, pattern string, handle func(*http.Request) (T, error)) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		result, err := handle(r)
		if err != nil {
			status := apierrors.APIStatus(apierrors.NewInternalError(err))
			errors.As(err, &status)
			http.Error(w, err.Error(), int(status.Status().Code))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // it fails if the client has gone
	})
}
