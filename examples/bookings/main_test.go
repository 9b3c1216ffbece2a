package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type client struct {
	t    *testing.T
	url  string
	stop func()
}

func start(t *testing.T, dir string) client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(ctx, dir, listener)) })
	stop := func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return client{t, "http://" + listener.Addr().String(), stop}
}

// call returns the status code and the body.
func (c client) call(method, path, body string) string {
	request, _ := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(answer))
}

func (c client) book(room string, hour int, more string) string {
	return c.call("POST", "/bookings", fmt.Sprintf(`{"room":%q,"from":"2100-01-04T%02d:00:00Z","until":"2100-01-04T%02d:00:00Z"%s}`, room, hour, hour+2, more))
}

func (c client) awaitUsage(room string, want int) {
	assert.EventuallyWithT(c.t, func(t *assert.CollectT) {
		assert.Contains(t, c.call("GET", "/usage/"+room, ""), fmt.Sprintf(`"bookings":%d}`, want))
	}, time.Minute, 5*time.Millisecond)
}

func TestOneOfManyRivalsGetsTheRoom(t *testing.T) {
	c, codes := start(t, t.TempDir()), make([]string, 16)
	var rivals sync.WaitGroup
	for i := range codes {
		rivals.Go(func() { codes[i] = c.book("blue", 9+i%2, "")[:3] })
	}
	rivals.Wait()
	all := strings.Join(codes, " ")
	assert.Equal(t, []int{1, 15}, []int{strings.Count(all, "200"), strings.Count(all, "409")}, all)
}

func TestBookingsAreFoundChangedCancelledAndCounted(t *testing.T) {
	dir := t.TempDir()
	c := start(t, dir)
	require.Regexp(t, "^200", c.book("blue", 9, `,"metadata":{"name":"first"},"reference":"r1","guests":["sales","legal"]`))
	require.Regexp(t, "^200", c.book("blue", 11, ""))
	assert.Regexp(t, `^422 .*Duplicate value: "r1"`, c.book("red", 9, `,"reference":"r1"`))
	assert.Regexp(t, "^400 a booking needs a room", c.book("", 9, ""))
	c.awaitUsage("blue", 2)

	c.stop()
	c = start(t, dir)
	assert.Regexp(t, "^400 the room and the times", c.call("PATCH", "/bookings/first", `{"room":"red"}`))
	assert.Regexp(t, "^200", c.call("PATCH", "/bookings/first", `{"guests":["legal","support"]}`))
	assert.Contains(t, c.call("GET", "/bookings?where=guest=support", ""), `"name":"first"`)
	assert.Regexp(t, "^400 say which", c.call("DELETE", "/bookings", ""))
	assert.Equal(t, "200 2\n", c.call("DELETE", "/bookings?where=room=blue", ""))
	require.Regexp(t, "^200", c.book("blue", 10, ""))
	require.Regexp(t, "^200", c.book("red", 10, ""))
	c.awaitUsage("red", 1) // so every change before has been counted
	c.awaitUsage("blue", 3)
}
