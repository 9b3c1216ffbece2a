package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

const (
	socketName = "admin.sock"
	// maxAddressBytes is the longest path of a socket that every system takes.
	maxAddressBytes = 103
)

func socketIn(dir string) string {
	return filepath.Join(dir, socketName)
}

// listen is for the process that has the directory's lock, so any socket there is stale.
func listen(dir string) (listener net.Listener, _ error) {
	if err := removeSocket(socketIn(dir)); err != nil {
		return nil, err
	}
	err := withAddress(dir, func(address string) (err error) {
		listener, err = listenPrivately(address)
		return err
	})
	return listener, err
}

func dial(ctx context.Context, dir string) (conn net.Conn, _ error) {
	err := withAddress(dir, func(address string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	return conn, err
}

func removeSocket(path string) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode()&fs.ModeSocket == 0 && (info.IsDir() || info.Size() > 0): // some tools copy a socket as an empty file
		return fmt.Errorf("%s is no socket: move it away", path)
	}
	return os.Remove(path)
}

// withAddress calls use with a path of the socket that is short enough to be an address.
func withAddress(dir string, use func(address string) error) (err error) {
	switch {
	case len(socketIn(dir)) <= maxAddressBytes:
		err = use(socketIn(dir))
	case runtime.GOOS == "linux": // where a container may have no temporary directory
		err = throughDescriptor(dir, use)
	default:
		err = throughLink(dir, use)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok { // which names the address
		err = network.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", socketIn(dir), err)
	}
	return nil
}

func throughDescriptor(dir string, use func(address string) error) error {
	opened, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = opened.Close() }()
	return use(socketIn(fmt.Sprint("/proc/self/fd/", opened.Fd())))
}

func throughLink(dir string, use func(address string) error) error {
	private, err := os.MkdirTemp("", "logbook")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(private) }() // which does not follow the link
	link := filepath.Join(private, "db")
	if err := os.Symlink(dir, link); err != nil {
		return err
	}
	return use(socketIn(link))
}
