package admin

import (
	"net"
	"slices"
	"time"
)

// pacedWriter fails once its client has fallen too far behind. Waiting for the
// client uses up credit, and each byte that the client takes earns some back.
type pacedWriter struct {
	conn net.Conn
	limits
	credit time.Duration
	// holdsUpWrites, if set, says when the client earns nothing, however fast it is.
	holdsUpWrites func() bool
}

func (w *pacedWriter) Write(data []byte) (written int, _ error) {
	const pieceBytes = 256 << 10
	for piece := range slices.Chunk(data, pieceBytes) {
		deadline := time.Now().Add(w.credit)
		if err := w.conn.SetWriteDeadline(deadline); err != nil {
			return written, err
		}
		n, err := w.conn.Write(piece)
		written += n
		if err != nil {
			w.credit = 0
			return written, err
		}
		w.credit = time.Until(deadline)
		if w.holdsUpWrites == nil || !w.holdsUpWrites() {
			earned := time.Duration(n) * time.Second / time.Duration(w.bytesPerSecond)
			w.credit = min(w.credit+earned, w.patience)
		}
	}
	return written, nil
}
