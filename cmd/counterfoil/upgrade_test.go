//go:build integration && unix

package main

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"modernc.org/sqlite"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// The program of commit 41eadcb wrote this ledger, with testdata/released/write-ledger. The
// upgrade is killed once in each of its transactions, however many there come to be.
func TestAKilledUpgradeLosesNothing(t *testing.T) {
	t.Parallel()
	release := testenv.Path("testdata", "released", "41eadcb")
	dbtest.Each(t, func(t *testing.T, database string) {
		t.Parallel()
		h := restore(t, release, database)
		sql := h.SQL(t)
		count := func(rows string, args ...any) (n int) {
			require.NoError(t, sql.QueryRow(`SELECT count(*) FROM `+rows, args...).Scan(&n))
			return n
		}
		for _, table := range []string{"campaigns", "findings", "plans", "held_calls", "tokens", "facts", "queue"} {
			require.Positive(t, count(table), table)
		}
		const plain = `receipts WHERE substr(body, 1, 1) = $1`
		require.Equal(t, count("receipts"), count(plain, []byte("{")))
		versions := count("schema_versions")

		// Opening migrates the tables and reindexes, and then come the bodies and the plans' texts.
		kills := killAtEachCommit(t, h, "compact")
		require.Greater(t, kills, count("schema_versions")-versions+1)
		require.Greater(t, killAtEachCommit(t, h, "plans"), count("plans"))

		require.Zero(t, count(plain, []byte("{")))
		checkWhole(t, h, release)
	})
}

// killAtEachCommit runs a command until it ends by itself. The first try commits
// nothing, and each later one commits once, and dies just before its next commit.
func killAtEachCommit(t *testing.T, h *clitest.Home, args ...string) (kills int) {
	for ; ; kills++ {
		// The allowance grows, in case a command comes to commit something at every start.
		allowed := min(kills, 1+kills/50)
		home := *h
		cmd := exec.Command(rt.Must(os.Executable()))
		cmd.Env = append(os.Environ(), commitsAllowed+"="+strconv.Itoa(allowed))
		doomed := make(chan struct{})
		if h.Database != "" {
			home.Database = stallCommit(t, h.Database, allowed, doomed)
		}
		var output bytes.Buffer
		cmd.Args, cmd.Stdout, cmd.Stderr = slices.Concat(cmd.Args, home.Flags(), args), &output, &output
		require.NoError(t, cmd.Start())
		ended := make(chan error)
		go func() { ended <- cmd.Wait() }()
		var err error
		select {
		case err = <-ended:
		case <-doomed:
			require.NoError(t, cmd.Process.Kill())
			err = <-ended
		}
		if err == nil {
			return kills
		}
		require.EqualError(t, err, "signal: killed", "after %d kills: %s", kills, &output)
	}
}

const commitsAllowed = "COUNTERFOIL_TEST_COMMITS_ALLOWED"

// With commitsAllowed, the test's binary is the program, and SQLite's next commit kills it.
func init() {
	allowed, err := strconv.ParseInt(os.Getenv(commitsAllowed), 10, 64)
	if err != nil {
		return
	}
	var commits atomic.Int64
	sqlite.RegisterConnectionHook(func(conn sqlite.ExecQuerierContext, _ string) error {
		conn.(sqlite.HookRegisterer).RegisterCommitHook(func() int32 {
			if commits.Add(1) > allowed {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
				select {}
			}
			return 0
		})
		return nil
	})
	os.Exit(cli.Main())
}

// stallCommit returns a URL that leads to a database through a relay. The relay passes on so
// many commits. It keeps the next from the server, and closes stalled.
func stallCommit(t *testing.T, database string, allowed int, stalled chan struct{}) string {
	address := rt.Must(url.Parse(database))
	server := address.Host
	listener := rt.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	var commits atomic.Int64
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer upstream.Close()
		go io.Copy(client, upstream) //nolint:errcheck // The client sees any failure.
		buffer := make([]byte, 64<<10)
		for {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			if string(buffer[:n]) == "Q\x00\x00\x00\x0bcommit\x00" && commits.Add(1) == int64(allowed)+1 {
				close(stalled)
				continue
			}
			if _, err := upstream.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	query := address.Query()
	query.Set("sslmode", "disable")
	address.Host, address.RawQuery = listener.Addr().String(), query.Encode()
	return address.String()
}
