package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// An Address says which server is meant. It has a command or a URL.
type Address struct {
	// Command is a list, and no shell or splitting ever sees it.
	Command []string `json:"command,omitempty"`
	Dir     string   `json:"dir,omitempty"`
	// Env are variables that are part of what the server is. None is a secret.
	Env []string `json:"env,omitempty"`
	URL string   `json:"url,omitempty"`
	// TokenFile holds the bearer token for URL.
	TokenFile string `json:"token_file,omitempty"`
}

// A Dialer holds what this process adds to an address.
type Dialer struct {
	// Env returns the environment of a command, and Token reads a token file.
	Env    func() ([]string, error)
	Token  func(file string) (string, error)
	Stderr io.Writer
	Log    *slog.Logger
}

// A Receiver hears from a server. Messages of one stream come one at a time.
type Receiver interface {
	Receive(*Message)
	// Lost says that the request with a key, or any request if the key is empty,
	// may never be answered.
	Lost(key string, cause error)
	// Ended is called once, when nothing more will come.
	Ended(cause error)
}

// A Server is a connection to one.
type Server interface {
	// Send does not wait for the answer to a request. Ending ctx abandons that.
	Send(ctx context.Context, m *Message) error
	// Close lets the server finish, and then stops it.
	Close()
}

// Dial starts a command, or prepares to reach a URL.
func (d *Dialer) Dial(address Address, to Receiver) (Server, error) {
	if address.URL != "" {
		return newRemote(d, address, to), nil
	}
	if len(address.Command) == 0 {
		return nil, errors.New("no MCP server is named")
	}
	env, err := d.Env()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(address.Command[0], address.Command[1:]...)
	cmd.Dir = address.Dir
	cmd.Env = slices.Concat(env, address.Env)
	cmd.Stderr = d.Stderr
	cmd.WaitDelay = time.Second
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// With StdoutPipe, Wait could close the pipe while the last reply is still in it.
	output, end, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer end.Close()
	cmd.Stdout = end
	if err := cmd.Start(); err != nil {
		output.Close()
		return nil, fmt.Errorf("cannot start the MCP server: %w", err)
	}
	c := &child{cmd: cmd, input: input, writer: NewWriter(input), exited: make(chan struct{}), ended: make(chan struct{})}
	go c.run(output, to, d.Log)
	return c, nil
}

// drainTime is how long a server has to end by itself once its input is closed.
const drainTime = 5 * time.Second

type child struct {
	cmd           *exec.Cmd
	input         io.Closer
	writer        *Writer
	exited, ended chan struct{}
}

func (c *child) run(output *os.File, to Receiver, log *slog.Logger) {
	defer close(c.ended)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		relay(NewReader(output, MaxFrame), to, log)
		c.stop()
	}()
	_ = c.cmd.Wait() // The state says it all.
	close(c.exited)
	// A process that the server left behind can hold the pipe open.
	within(drained, drainTime)
	output.Close()
	within(drained, drainTime)
	to.Ended(fmt.Errorf("the MCP server ended (%s)", c.cmd.ProcessState))
}

func relay(frames *Reader, to Receiver, log *slog.Logger) {
	for {
		frame, err := frames.Frame()
		if errors.Is(err, ErrTooLarge) {
			to.Lost("", err)
			continue
		} else if err != nil {
			return
		}
		m, fault := ParseReply(frame)
		if fault == nil {
			to.Receive(m)
			continue
		}
		log.Warn("dropped a line of the MCP server's output", "cause", fault.Reason, "bytes", len(frame))
		if fault.ID != nil && fault.Quiet {
			to.Lost(Key(fault.ID), fault)
		}
	}
}

func within(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

func (c *child) Send(_ context.Context, m *Message) error {
	if c.writer.Write(m) != nil {
		return errors.New("the MCP server no longer reads its input")
	}
	return nil
}

func (c *child) stop() {
	c.input.Close()
	if !within(c.exited, drainTime) && (c.cmd.Process.Signal(syscall.SIGTERM) != nil || !within(c.exited, 2*time.Second)) {
		_ = c.cmd.Process.Kill() // It may just have ended.
	}
}

func (c *child) Close() {
	c.stop()
	<-c.ended
}
