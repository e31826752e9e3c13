package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// limitMet ends a run in a way that the Report names.
type limitMet string

func (l limitMet) Error() string { return string(l) }

func run(ctx context.Context, spec Spec, spans func([]byte) error) (Report, error) {
	runtime, err := findRuntime(os.Geteuid() == 0)
	if err != nil {
		return Report{}, err
	}
	return runtime.run(ctx, spec, spans)
}

func (runtime installed) run(ctx context.Context, spec Spec, spans func([]byte) error) (Report, error) {
	space, err := newWorkspace(spec)
	if err != nil {
		return Report{}, err
	}
	lock, err := space.lock(ctx)
	if err != nil {
		return Report{}, err
	}
	defer lock.Close()
	remove := runtime.remove(space)
	if err := space.sweep(remove); err != nil {
		return Report{}, err
	}
	printed, agentOutput, err := os.Pipe()
	if err != nil {
		return Report{}, err
	}
	defer printed.Close()
	supervisor, err := startSupervisor(cleanup{remove, space.dir}, agentOutput, lock)
	agentOutput.Close()
	if err != nil {
		return Report{}, err
	}

	c := &container{spec: spec, supervisor: supervisor, report: Report{Runtime: runtime.version, Connections: map[int]int{}}}
	c.ctx, c.end = context.WithCancelCause(ctx)
	defer c.end(nil)
	c.output = newBudget(spec.Limits.Output, c.end)
	var draining sync.WaitGroup
	draining.Go(func() { c.drain(printed) })
	err = c.run(runtime, space, spans)
	if closeErr := supervisor.close(); closeErr != nil {
		// The supervisor may have been killed, and the container not.
		if space.sweep(remove) != nil {
			err = errors.Join(err, closeErr)
		}
		_ = printed.SetReadDeadline(time.Now())
	}
	draining.Wait()
	if err != nil {
		return Report{}, err
	}

	c.report.Ended = Exited
	if limit, ok := errors.AsType[limitMet](context.Cause(c.ctx)); ok {
		c.report.Ended = string(limit)
	} else if c.ctx.Err() != nil {
		return Report{}, context.Cause(c.ctx)
	}
	return c.report, nil
}

// A container is one run in progress.
type container struct {
	spec       Spec
	supervisor *supervisor
	// The first cause given to end is why the run ended.
	ctx    context.Context
	end    context.CancelCauseFunc
	output *budget
	pid    int
	cgroup cgroup
	report Report
}

func (c *container) run(runtime installed, space workspace, spans func([]byte) error) error {
	if err := c.create(runtime, space); err != nil {
		return err
	}
	return c.start(spans)
}

// drain counts the agent's output until nothing can write any more.
func (c *container) drain(printed io.Reader) {
	counted := io.TeeReader(printed, c.output)
	if c.spec.Debug != nil {
		_, _ = io.Copy(c.spec.Debug, counted)
	}
	_, _ = io.Copy(io.Discard, counted)
	_, _ = io.Copy(io.Discard, printed)
}

// create returns nil only when the first process is waiting and seen to be confined.
func (c *container) create(runtime driver, space workspace) error {
	b, err := prepare(c.ctx, c.spec, space)
	if err != nil {
		return err
	}
	l, err := runtime.launch(b)
	if err != nil {
		return err
	}
	c.supervisor.send(l)
	created := <-c.supervisor.answers
	if created.Failure != "" {
		return errors.New(created.Failure)
	}
	c.pid = created.PID
	seen := observe("/proc", c.pid)
	c.cgroup = seen.cgroup
	c.report.Isolation, err = seen.attest(b.root(), b.limits, l.LateSeccomp)
	return err
}

// start serves the container's loopback and runs the agent to its end.
func (c *container) start(spans func([]byte) error) error {
	ports := []int{grpcPort, httpPort}
	for _, endpoint := range c.spec.Endpoints {
		ports = append(ports, endpoint.Port)
	}
	listeners, err := listenInside(c.pid, ports)
	if err != nil {
		return err
	}
	receiver := newReceiver(c.output, c.end, spans)
	defer receiver.close()
	receiver.serve(listeners[grpcPort])
	receiver.serve(listeners[httpPort])

	var relays sync.WaitGroup
	var counting sync.Mutex
	defer relays.Wait()
	ctx, stop := context.WithCancel(c.ctx)
	defer stop()
	for _, endpoint := range c.spec.Endpoints {
		relays.Go(func() {
			connections := relay(ctx, listeners[endpoint.Port], endpoint.Target)
			counting.Lock()
			defer counting.Unlock()
			c.report.Connections[endpoint.Port] = connections
		})
	}
	return c.supervise()
}

func (c *container) supervise() error {
	// This holds the process by a pidfd, so a kill cannot reach a later process with the same id.
	first, err := os.FindProcess(c.pid)
	if err != nil {
		return err
	}
	defer func() { _ = first.Release() }()
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	c.supervisor.send(true)
	deadline := time.After(c.spec.Limits.Time)
	// The kernel may kill a child for memory and leave the agent running.
	memory := time.Tick(100 * time.Millisecond)
	// Podman removes the cgroup soon after the agent dies, and can itself miss why it did.
	died := death(first)
	for ending := c.ctx.Done(); ; {
		select {
		case <-deadline:
			c.end(limitMet(TimedOut))
		case <-memory:
			c.checkMemory()
		case <-died:
			died = nil
			c.checkMemory()
		case <-ending:
			ending = nil
			// Every process in a PID namespace dies with the first.
			if err := first.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
				return err
			}
		case exit := <-c.supervisor.answers:
			if exit.OOMKilled || c.cgroup.oomKilled() {
				c.end(limitMet(OutOfMemory))
			}
			if exit.Failure != "" && c.ctx.Err() == nil {
				return errors.New(exit.Failure)
			}
			c.report.ExitCode = exit.ExitCode
			if exit.Failure != "" {
				c.report.ExitCode = 128 + 9 // We killed it as it was starting.
			}
			return nil
		}
	}
}

func (c *container) checkMemory() {
	if c.cgroup.oomKilled() {
		c.end(limitMet(OutOfMemory))
	}
}

// death is closed when a process that is not our child ends, or at once if the kernel cannot tell.
func death(process *os.Process) <-chan struct{} {
	died := make(chan struct{})
	go func() {
		defer close(died)
		_ = process.WithHandle(func(pidfd uintptr) {
			for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
				_, err = unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, -1)
			}
		})
	}()
	return died
}
