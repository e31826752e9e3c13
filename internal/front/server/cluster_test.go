//go:build integration && nightly && linux

package server_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// A cluster is a PostgreSQL server of one test's own, which it may stop.
type cluster struct {
	t             *testing.T
	bin, dir, url string
	port          int
	owner         *syscall.Credential
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, bin: os.Getenv("COUNTERFOIL_TEST_POSTGRES_BIN")}
	if c.bin == "" {
		t.Fatal("COUNTERFOIL_TEST_POSTGRES_BIN is not set; run the tests through scripts/nightly")
	}
	// The folders of t.TempDir are closed to other users.
	c.dir = must(os.MkdirTemp("", "cluster"))
	t.Cleanup(func() {
		_ = c.command("pg_ctl", "stop", "-m", "immediate").Run()
		os.RemoveAll(c.dir)
	})
	if os.Getuid() == 0 {
		postgres := must(user.Lookup("postgres"))
		uid, gid := must(strconv.Atoi(postgres.Uid)), must(strconv.Atoi(postgres.Gid))
		check(t, os.Chown(c.dir, uid, gid))
		c.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	c.port = free.Addr().(*net.TCPAddr).Port
	c.url = fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres", c.port)
	c.run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
	free.Close()
	c.start()
	return c
}

func (c *cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, program), append(args, "-D", filepath.Join(c.dir, "data"))...)
	cmd.Dir, cmd.SysProcAttr = c.dir, &syscall.SysProcAttr{Credential: c.owner}
	return cmd
}

func (c *cluster) run(program string, args ...string) {
	c.t.Helper()
	if output, err := c.command(program, args...).CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

// start gives the server a default under which a crash loses commits, which the
// ledger has to override.
func (c *cluster) start() {
	c.run("pg_ctl", "start", "-w", "-l", filepath.Join(c.dir, "log"), "-o",
		fmt.Sprintf("-p %d -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c synchronous_commit=off", c.port))
}

func (c *cluster) stop(mode string) { c.run("pg_ctl", "stop", "-w", "-m", mode) }
