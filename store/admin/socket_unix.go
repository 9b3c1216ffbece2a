//go:build unix

package admin

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// listenPrivately sets the socket's mode between bind and listen, when nobody can connect
// yet. net.Listen does both at once, and the umask belongs to the whole process.
func listenPrivately(address string) (net.Listener, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	socket := os.NewFile(uintptr(fd), address)
	defer func() { _ = socket.Close() }() // the listener has its own descriptor

	if err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: address}); err != nil {
		return nil, os.NewSyscallError("bind", err)
	}
	if err := os.Chmod(address, 0o600); err != nil {
		return nil, errors.Join(err, os.Remove(address))
	}
	if err := syscall.Listen(fd, syscall.SOMAXCONN); err != nil {
		return nil, errors.Join(os.NewSyscallError("listen", err), os.Remove(address))
	}
	return net.FileListener(socket)
}

func isRefused(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED)
}
