package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// roleVariable makes this program do one small job in place of its main.
const roleVariable = "COUNTERFOIL_SANDBOX_ROLE"

func init() {
	var err error
	switch os.Getenv(roleVariable) {
	case "supervisor":
		err = keep()
	case "sockets":
		err = sendSockets()
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A supervisor is a second process that owns the container. It collects the agent's
// status, and removes the container and its files as soon as its standard input
// closes, which the kernel sees to however we end.
//
// It is sent a cleanup, a launch and the word to start, and answers the last two.
type supervisor struct {
	process    *exec.Cmd
	input      io.Closer
	orders     *gob.Encoder
	answers    chan answer
	complaints strings.Builder
}

type cleanup struct {
	Remove []string
	Dir    string
}

type answer struct {
	PID, ExitCode int
	OOMKilled     bool
	Failure       string
}

// The supervisor's inherited files.
const (
	outputFD = 3 + iota
	lockFD
)

func startSupervisor(after cleanup, agentOutput, lock *os.File) (*supervisor, error) {
	k := &supervisor{process: hostCommand("/proc/self/exe"), answers: make(chan answer, 2)}
	k.process.Args[0] = "counterfoil-supervisor"
	k.process.Env = append(k.process.Env, roleVariable+"=supervisor")
	k.process.ExtraFiles = []*os.File{agentOutput, lock}
	k.process.Stderr = &k.complaints
	// In a session of its own it outlives a signal to our whole process group.
	k.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := k.process.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := k.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := k.process.Start(); err != nil {
		return nil, err
	}
	k.input = input
	k.orders = gob.NewEncoder(input)
	go func() {
		for decoder := gob.NewDecoder(replies); ; {
			var next answer
			if decoder.Decode(&next) != nil {
				k.answers <- answer{Failure: "the process that keeps the container has ended"}
				return
			}
			k.answers <- next
		}
	}()
	k.send(after)
	return k, nil
}

// send reports no error, because a supervisor that has gone shows in the next answer.
func (k *supervisor) send(order any) { _ = k.orders.Encode(order) }

// close returns when the container and its files are gone.
func (k *supervisor) close() error {
	k.input.Close()
	if err := k.process.Wait(); err != nil {
		return fmt.Errorf("cannot remove the container (%w): %s", err, strings.TrimSpace(k.complaints.String()))
	}
	return nil
}

// keep is the supervisor's main.
func keep() error {
	unix.CloseOnExec(outputFD)
	unix.CloseOnExec(lockFD)
	// Caught, not ignored, because the agent would inherit that.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE, unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	orders := gob.NewDecoder(os.Stdin)
	var after cleanup
	if err := orders.Decode(&after); err != nil {
		return err
	}
	obey(orders, gob.NewEncoder(os.Stdout), os.NewFile(outputFD, "output"))
	if _, err := output(hostCommand(after.Remove...)); err != nil {
		return err // The files stay, so that the next run tries again.
	}
	return os.RemoveAll(after.Dir)
}

// obey returns when the orders end.
func obey(orders *gob.Decoder, answers *gob.Encoder, agentOutput *os.File) {
	reply := func(a answer, err error) {
		if err != nil {
			a.Failure = err.Error()
		}
		_ = answers.Encode(a)
	}
	var l launch
	if orders.Decode(&l) != nil {
		return
	}
	pid, err := l.create(agentOutput)
	reply(answer{PID: pid}, err)
	if err != nil {
		return
	}
	// Reaping begins now: runc cannot remove a container whose process is a zombie.
	exited := make(chan unix.WaitStatus, 1)
	if !l.Attached {
		go func() { exited <- reap(pid) }()
	}
	var start bool
	if orders.Decode(&start) != nil {
		return
	}
	go func() { reply(l.start(agentOutput, exited)) }()
	_ = orders.Decode(&start)
}

func (l launch) create(agentOutput *os.File) (pid int, err error) {
	for _, arguments := range l.Create {
		command := hostCommand(arguments...)
		command.Dir = filepath.Dir(l.PIDFile) // Podman's monitor leaves a file where it started.
		if l.Attached {
			_, err = output(command)
		} else {
			command.Stdout, command.Stderr = agentOutput, agentOutput
			if err = command.Run(); err != nil {
				log, _ := os.ReadFile(l.Log)
				_, message, _ := strings.Cut(string(lastLine(log)), "msg=")
				err = fmt.Errorf("%w: %s", err, message)
			}
		}
		if err != nil {
			return 0, fmt.Errorf("cannot create the container: %w", err)
		}
	}
	text, err := os.ReadFile(l.PIDFile)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// start returns when the agent has ended.
func (l launch) start(agentOutput *os.File, exited <-chan unix.WaitStatus) (answer, error) {
	command := hostCommand(l.Start...)
	if l.Attached {
		command.Stdout, command.Stderr = agentOutput, agentOutput
		if err := command.Run(); err != nil && command.ProcessState == nil {
			return answer{}, err
		}
		killed, err := output(hostCommand(l.OOMKilled...))
		return answer{ExitCode: command.ProcessState.ExitCode(), OOMKilled: killed == "true"}, err
	}
	if _, err := output(command); err != nil {
		return answer{}, fmt.Errorf("cannot start the container: %w", err)
	}
	switch status := <-exited; {
	case status.Exited():
		return answer{ExitCode: status.ExitStatus()}, nil
	case status.Signaled():
		return answer{ExitCode: 128 + int(status.Signal())}, nil
	}
	return answer{}, errors.New("the agent's exit status was lost")
}

// reap waits for a child. If it cannot, the status is neither an exit nor a signal.
func reap(pid int) (status unix.WaitStatus) {
	for {
		switch _, err := unix.Wait4(pid, &status, 0, nil); {
		case err == nil:
			return status
		case !errors.Is(err, unix.EINTR):
			return ^unix.WaitStatus(0)
		}
	}
}
