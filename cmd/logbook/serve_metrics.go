package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/logbook/logbook/store/serving"
)

// serveMetrics serves the paths that etcd has at its metrics URLs, until ctx ends.
func serveMetrics(ctx context.Context, listener net.Listener, config *tls.Config, db *serving.DB, metrics prometheus.Gatherer) (err error) {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	for _, path := range []string{"/health", "/livez", "/readyz"} {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { writeHealth(w, db.Err()) })
	}
	server := &http.Server{Handler: routes, TLSConfig: config.Clone(), ReadTimeout: time.Minute, WriteTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if config == nil {
		err = server.Serve(listener)
	} else {
		err = server.ServeTLS(listener, "", "")
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func writeHealth(w http.ResponseWriter, failure error) {
	w.Header().Set("Content-Type", "application/json")
	health := map[string]string{"health": "true", "reason": ""}
	if failure != nil {
		health["health"], health["reason"] = "false", failure.Error()
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(health) // it fails only if the client has gone
}
