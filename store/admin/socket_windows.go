package admin

import (
	"errors"
	"net"
	"syscall"
)

// listenPrivately leaves the socket with the permissions that it inherits from the
// directory, as the database's files do.
func listenPrivately(address string) (net.Listener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // the address may be through a link that is gone by then
	return listener, nil
}

func isRefused(err error) bool {
	const connectionRefused = syscall.Errno(10061) // WSAECONNREFUSED
	return errors.Is(err, connectionRefused)
}
