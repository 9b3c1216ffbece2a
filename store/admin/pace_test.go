package admin

import (
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAClientMustKeepThePace(t *testing.T) {
	for mebibytesPerSecond, want := range map[int64]error{1: os.ErrDeadlineExceeded, 3: nil} {
		synctest.Test(t, func(t *testing.T) {
			program, client := net.Pipe()
			done := make(chan struct{})
			go func() {
				defer close(done)
				for err := error(nil); err == nil; time.Sleep(time.Second / 8) {
					_, err = io.CopyN(io.Discard, client, mebibytesPerSecond<<20/8)
				}
			}()
			w := &pacedWriter{conn: program, limits: defaultLimits(), credit: defaultLimits().patience}
			_, err := w.Write(make([]byte, 48<<20))
			assert.ErrorIs(t, err, want)
			assert.NoError(t, program.Close())
			<-done
		})
	}
}
