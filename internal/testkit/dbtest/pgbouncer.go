package dbtest

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// PoolSize is how many connections [PgBouncer] makes to the database.
const PoolSize = 8

const pgBouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = %d
max_client_conn = 1000
server_round_robin = 1
`

// PgBouncer starts a PgBouncer in transaction mode in front of a database from
// [Postgres], until the test ends. It returns a plain URL that leads through it.
func PgBouncer(t testing.TB, database string) string {
	t.Helper()
	server := rt.Must(url.Parse(database))
	free := rt.Must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().(*net.TCPAddr)
	free.Close()

	dir := t.TempDir()
	password, _ := server.User.Password()
	for name, text := range map[string]string{
		"pgbouncer.ini": fmt.Sprintf(pgBouncerConfig, server.Hostname(), cmp.Or(server.Port(), "5432"), address.Port, PoolSize),
		"users.txt":     fmt.Sprintf("%q %q\n", server.User.Username(), password),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	cmd := exec.Command("pgbouncer", "pgbouncer.ini")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--user", "nobody") // It refuses to run as root.
	}
	log := rt.Must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	cmd.Dir, cmd.Stderr = dir, log
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run the tests through scripts/integration", err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have ended.
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address.String()); err == nil {
			conn.Close()
			return (&url.URL{Scheme: server.Scheme, User: server.User, Host: address.String(), Path: server.Path}).String()
		}
	}
	t.Fatalf("PgBouncer did not start:\n%s", rt.Must(os.ReadFile(log.Name())))
	return ""
}
