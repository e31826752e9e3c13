package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const cpuPeriod = 100_000 // microseconds

// A driver knows one runtime's commands.
type driver interface {
	// launch writes the runtime's files into the bundle, and says how to run it.
	launch(b bundle) (launch, error)
	// remove returns a command that kills and forgets the container, if there is one.
	remove(w workspace) []string
}

// A launch is the commands that run one container.
type launch struct {
	// Create leaves the first process confined and waiting, and its id in PIDFile.
	Create  [][]string
	PIDFile string
	Start   []string
	// Attached says that Start carries the output and ends with the agent's status.
	// Otherwise the first process inherits the output of Create and becomes our child.
	Attached bool
	// Log is where Create explains a failure, if it is not Attached.
	Log string
	// OOMKilled prints "true" after a kill for memory. It is for a runtime that
	// removes the cgroup before we can read it.
	OOMKilled []string
	// LateSeccomp says that the filter may be loaded only by Start.
	LateSeccomp bool
}

type installed struct {
	driver
	version string
}

func check(Image) error {
	_, err := findRuntime(os.Geteuid() == 0)
	return err
}

// findRuntime prefers runc, which every Docker engine brings. Docker itself cannot
// hold a container between creating and starting it, so it could not be attested.
// Nor can a user other than root inspect what runc has created, except under Podman.
func findRuntime(root bool) (installed, error) {
	runcPath, runcVersion := probe("runc")
	found := installed{runc{runcPath}, runcVersion}
	if runcPath == "" || !root {
		podmanPath, podmanVersion := probe("podman")
		found = installed{podman{podmanPath, runcPath}, podmanVersion}
		switch {
		case podmanPath == "" && runcPath != "":
			return installed{}, fmt.Errorf("%w: runc needs root; run as root, or install Podman (apt install podman), which does not", ErrNoRuntime)
		case podmanPath == "":
			return installed{}, fmt.Errorf("%w: install runc (apt install runc; Docker includes it) and run as root, or install Podman (apt install podman)", ErrNoRuntime)
		}
	}
	if _, err := exec.LookPath("nsenter"); err != nil {
		return installed{}, fmt.Errorf("%w: install nsenter (apt install util-linux)", ErrNoRuntime)
	}
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err != nil && !root {
		return installed{}, fmt.Errorf("%w: without cgroup v2 only root can enforce limits; run as root", ErrNoRuntime)
	}
	return found, nil
}

// probe returns the path and "name version" of a program that answers, or nothing.
func probe(name string) (path, version string) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", ""
	}
	printed, err := output(hostCommand(path, "--version"))
	words := strings.Fields(printed)
	if err != nil || len(words) < 3 {
		return "", ""
	}
	return path, name + " " + words[2]
}

// hostCommand passes on only the variables that a runtime needs. Others change what
// it does: given NOTIFY_SOCKET, runc would mount a socket into the container.
func hostCommand(arguments ...string) *exec.Cmd {
	command := exec.Command(arguments[0], arguments[1:]...)
	needed := []string{"PATH=", "HOME=", "USER=", "XDG_", "CONTAINERS_", "DBUS_SESSION_BUS_ADDRESS="}
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !slices.ContainsFunc(needed, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	return command
}
