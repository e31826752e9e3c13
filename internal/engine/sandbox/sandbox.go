// Package sandbox runs an agent's OCI image confined, and collects its spans.
//
// [Resolve] pins an image, [Check] says whether this host can confine it, and
// [Run] runs it. The container is created first and started only after the host
// has read its confinement from the kernel. docs/operating/sandbox.md lists what holds inside.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// How a run ended.
const (
	Exited      = "exited"
	TimedOut    = "timed-out"
	OutOfMemory = "out-of-memory"
	OutputLimit = "output-limit"
)

var (
	// ErrNoRuntime means that nothing on this host can confine an image.
	ErrNoRuntime = errors.New("no usable container runtime")
	// ErrUnconfined means that a container was created but not started, because
	// the host did not find it confined.
	ErrUnconfined = errors.New("the container is not confined")
	// ErrImageChanged means that an image is not the one its digest names.
	ErrImageChanged = errors.New("the image does not match its digest")
)

// A Spec is one run of an image.
type Spec struct {
	Image Image
	// Inputs is a folder, of which the agent sees a read-only copy at /inputs.
	Inputs string
	// Env holds NAME=VALUE entries, which override the image's own.
	Env       []string
	Endpoints []Endpoint
	Limits    Limits
	// StateDir holds the unpacked root and the runtime's state during the run.
	StateDir string
	// ID is stable for a step. What a killed process left under it is removed first.
	ID string
	// Debug receives standard output and error, which can hold content. If it is
	// nil they are counted and discarded.
	Debug io.Writer
}

// A Report is what the host saw of a run. It holds no content.
type Report struct {
	// Runtime is the runtime's name and version.
	Runtime string
	// ExitCode is 128 plus the signal's number if a signal ended the agent.
	ExitCode int
	// Ended is Exited, TimedOut, OutOfMemory or OutputLimit.
	Ended string
	// Isolation is what the host read from the kernel before the agent started.
	Isolation map[string]string
	// Connections counts the connections to each endpoint, by its port.
	Connections map[int]int
}

// Check returns nil if a runtime that can confine image is usable, and otherwise
// an [ErrNoRuntime] that says what to install. It does not read the image.
func Check(image Image) error { return check(image) }

// Run runs the image until it exits or meets a limit; neither is an error. It
// calls spans with each checked OTLP protobuf request, one at a time and never
// after it has returned. An error from spans ends the run and is returned.
func Run(ctx context.Context, spec Spec, spans func(request []byte) error) (Report, error) {
	if err := spec.Validate(); err != nil {
		return Report{}, err
	}
	return run(ctx, spec, spans)
}

// Validate reports the first thing in the Spec that Run would refuse.
func (s Spec) Validate() error {
	if s.StateDir == "" || s.ID == "" {
		return errors.New("a sandbox needs a state folder and an id")
	}
	if s.Inputs != "" {
		if info, err := os.Stat(s.Inputs); err != nil || !info.IsDir() {
			return fmt.Errorf("the inputs %s are not a folder that can be read", s.Inputs)
		}
	}
	for i, entry := range s.Env {
		if name, _, ok := strings.Cut(entry, "="); !ok || name == "" || strings.ContainsAny(entry, "\x00\r\n") {
			return fmt.Errorf("variable %d of the agent's environment is not NAME=VALUE on one line", i+1)
		}
	}
	if err := ValidateEndpoints(s.Endpoints); err != nil {
		return err
	}
	return s.Limits.Validate()
}
