package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxConnections bounds the host's files that an agent can hold through one port.
const maxConnections = 128

// listenInside listens on the loopback of the network namespace that pid is in.
func listenInside(pid int, ports []int) (map[int]net.Listener, error) {
	sockets, err := socketsInside(pid, len(ports))
	if err != nil {
		return nil, fmt.Errorf("cannot enter the container's network: %w", err)
	}
	listeners := map[int]net.Listener{}
	for i, socket := range sockets {
		listener, listenErr := listenOn(socket, ports[i])
		err = errors.Join(err, listenErr)
		if listenErr == nil {
			listeners[ports[i]] = listener
		}
	}
	if err != nil {
		for _, listener := range listeners {
			listener.Close()
		}
		return nil, fmt.Errorf("cannot listen inside the container: %w", err)
	}
	return listeners, nil
}

func listenOn(socket, port int) (net.Listener, error) {
	file := os.NewFile(uintptr(socket), "listener")
	defer file.Close()
	if err := unix.Bind(socket, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return nil, err
	}
	if err := unix.Listen(socket, maxConnections); err != nil {
		return nil, err
	}
	return net.FileListener(file)
}

// socketsInside has a copy of this program make sockets in the namespace, where they
// stay wherever they are passed. A Go process has threads from its start, so it
// cannot itself join the user namespace of a rootless container; nsenter does that.
func socketsInside(pid, count int) ([]int, error) {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer program.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "sockets")
	defer theirs.Close()

	command := hostCommand("nsenter", "--target", strconv.Itoa(pid), "--net")
	if os.Geteuid() != 0 {
		command.Args = append(command.Args, "--user", "--preserve-credentials")
	}
	command.Args = append(command.Args, "/proc/self/fd/3", strconv.Itoa(count))
	command.Env = append(command.Env, roleVariable+"=sockets")
	command.Stdin, command.ExtraFiles = theirs, []*os.File{program}
	if _, err := output(command); err != nil {
		return nil, err
	}
	control := make([]byte, unix.CmsgSpace(4*count))
	_, size, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("no sockets came back")
	}
	sockets, err := unix.ParseUnixRights(&messages[0])
	if err == nil && len(sockets) != count {
		for _, socket := range sockets {
			unix.Close(socket)
		}
		return nil, unix.EMFILE
	}
	return sockets, err
}

// sendSockets is the main of that copy. Its standard input leads back.
func sendSockets() error {
	count, err := strconv.ParseUint(os.Args[len(os.Args)-1], 10, 8)
	if err != nil {
		return err
	}
	sockets := make([]int, count)
	for i := range sockets {
		if sockets[i], err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0); err != nil {
			return err
		}
	}
	return unix.Sendmsg(unix.Stdin, []byte{0}, unix.UnixRights(sockets...), nil, 0)
}
