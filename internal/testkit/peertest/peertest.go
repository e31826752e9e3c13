// Package peertest runs other projects' servers for a test, on loopback.
package peertest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// Program returns the path in a variable that scripts/setup/nightly sets.
func Program(t testing.TB, variable string) string {
	t.Helper()
	path := os.Getenv(variable)
	require.NotEmpty(t, path, "%s is not set; run this with scripts/nightly", variable)
	return path
}

// FreeAddress returns a host and port on which nothing listens.
func FreeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// A Process is a server that can be killed and started again. It is killed when its test ends.
type Process struct {
	// Network and Address say where it listens.
	Network, Address string
	// Dir is its working folder and its home.
	Dir  string
	Args []string
	Env  []string

	cmd *exec.Cmd
}

// Start returns once the process listens.
func (p *Process) Start(t testing.TB) {
	t.Helper()
	log, err := os.Create(filepath.Join(p.Dir, filepath.Base(p.Args[0])+".log"))
	require.NoError(t, err)
	defer log.Close()
	p.cmd = exec.Command(p.Args[0], p.Args[1:]...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = p.Dir, log, log
	p.cmd.Env = append([]string{"HOME=" + p.Dir, "PATH=" + os.Getenv("PATH")}, p.Env...)
	require.NoError(t, p.cmd.Start())
	t.Cleanup(p.Kill)
	servetest.Eventually(t, p.Args[0]+" listens", func() bool {
		connection, err := net.Dial(p.Network, p.Address)
		return err == nil && connection.Close() == nil
	})
}

// Kill ends the process with SIGKILL, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// Run runs a command that must succeed in a folder, and returns its output.
func Run(t testing.TB, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}
