package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/logbook/logbook/store"
)

// backupHandler answers a POST with the path of a new backup under dir. The server
// has admitted the caller by then, and the caller has no say in the path.
func backupHandler(db *store.DB, dir string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "POST to /backup to make one", http.StatusMethodNotAllowed)
			return
		}
		path := filepath.Join(dir, time.Now().UTC().Format("20060102T150405.000000Z"))
		if err := db.Backup(r.Context(), path); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = fmt.Fprintln(w, path) // the backup is there, even if the caller has gone
	})
}
