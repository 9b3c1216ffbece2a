package apistorage

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server"
)

// watchGracePeriod is how long a server that is stopping gives its watches to end.
const watchGracePeriod = 500 * time.Millisecond

// endWatchesOnShutdown keeps watches from holding up a shutdown. By default a server waits
// a minute for them, and all that time it has the directory's lock and serves nobody.
func endWatchesOnShutdown(config *server.Config) {
	if config.ShutdownWatchTerminationGracePeriod == 0 {
		config.ShutdownWatchTerminationGracePeriod = watchGracePeriod
	}
	if buildChain := config.BuildHandlerChainFunc; buildChain != nil {
		config.BuildHandlerChainFunc = func(api http.Handler, config *server.Config) http.Handler {
			return buildChain(cutWatches(wait.ContextForChannel(config.DrainedNotify()), api), config)
		}
	}
}

// cutWatches ends the watches that are left once the server has drained. The grace
// period alone cannot end one whose client has stopped reading, as it is blocked in a write.
func cutWatches(drained context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		if !ok || info.Verb != "watch" {
			next.ServeHTTP(w, r)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		cut := make(chan struct{})
		stop := context.AfterFunc(drained, func() {
			defer close(cut)
			cancel()
			// A client that does read has time to get a clean end. A writer with no deadlines is left to the server.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(watchGracePeriod))
		})
		defer func() {
			if !stop() {
				<-cut // w must not be used once the handler has returned
			}
		}()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
