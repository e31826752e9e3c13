package sandbox

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// relay joins each connection on listener to target until ctx ends, and returns
// how many there were. It does not read what passes.
func relay(ctx context.Context, listener net.Listener, target string) (connections int) {
	context.AfterFunc(ctx, func() { listener.Close() })
	var open sync.WaitGroup
	defer open.Wait()
	slots := make(chan struct{}, maxConnections)
	for {
		slots <- struct{}{}
		inside, err := listener.Accept()
		if err != nil {
			listener.Close()
			return connections
		}
		connections++
		open.Go(func() {
			join(ctx, inside, target)
			<-slots
		})
	}
}

func join(ctx context.Context, inside net.Conn, target string) {
	defer inside.Close()
	outside, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	hangUp := func() { inside.Close(); outside.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	forward := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil {
			hangUp()
		}
		// One side may finish sending and still wait for the answer.
		_ = to.(*net.TCPConn).CloseWrite()
	}
	var back sync.WaitGroup
	back.Go(func() { forward(inside, outside) })
	forward(outside, inside)
	back.Wait()
}
