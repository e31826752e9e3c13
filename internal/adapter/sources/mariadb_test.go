//go:build integration && nightly

package sources

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

// startMariaDB returns the address of a new server, whose root has no password.
func startMariaDB(t *testing.T) string {
	program := os.Getenv("COUNTERFOIL_TEST_MARIADBD")
	require.NotEmpty(t, program, "COUNTERFOIL_TEST_MARIADBD is not set; run the tests through scripts/nightly")
	me, err := user.Current()
	require.NoError(t, err)
	dir := t.TempDir()
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--user=" + me.Username, "--innodb-log-file-size=8M"}
	output, err := exec.Command("mariadb-install-db", append(common, "--auth-root-authentication-method=normal", "--skip-test-db")...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	process := exec.CommandContext(t.Context(), program, append(common, "--bind-address=127.0.0.1", "--port="+port, "--socket="+filepath.Join(dir, "socket"))...)
	require.NoError(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // The test's context has killed it.
	return listener.Addr().String()
}

func TestMariaDB(t *testing.T) {
	address := startMariaDB(t)
	db := connect(t, "mysql", "root@tcp("+address+")/?multiStatements=true", "mysql://reader:p%40ss@"+address+"/shop")
	require.Eventually(t, func() bool { return db.Ping() == nil }, time.Minute, 100*time.Millisecond)
	db.run(`CREATE DATABASE shop; USE shop;
		CREATE TABLE prices (sku varchar(20), price decimal(10,2), active bool, note text);
		CREATE TABLE orders (sku varchar(20), quantity int, dozens int AS (quantity DIV 12));
		CREATE VIEW revenue AS SELECT o.sku, sum(quantity * price) AS total FROM orders o JOIN prices USING (sku) WHERE active GROUP BY 1;
		CREATE USER reader IDENTIFIED BY 'p@ss'; GRANT SELECT ON shop.* TO reader`)
	prices, revenue := none.Dataset("mysql", "shop.prices"), none.Dataset("mysql", "shop.revenue")
	require.Equal(t, []string{revenue}, unknownOrigins(t, open(t, db.url), revenue), "the view's SQL is hidden")

	db.run("GRANT SHOW VIEW ON shop.* TO reader")
	s := open(t, db.url)
	require.Equal(t, "sku varchar(20); price decimal(10,2); active tinyint(1); note text", columns(s.Asset(prices)))
	require.Equal(t, catalog.Effect{Columns: []string{"total"}}, effect(t, s, prices, "price", revenue))
	require.Equal(t, catalog.Effect{All: true}, effect(t, s, prices, "active", revenue))
	require.Equal(t, catalog.Effect{}, effect(t, s, prices, "note", revenue))
	orders := none.Dataset("mysql", "shop.orders")
	require.Equal(t, []string{"dozens", "quantity"}, effect(t, s, orders, "quantity", orders).Columns)
	require.Equal(t, s.URNs(), open(t, "mysql://root@"+address).URNs())

	db.run("ALTER TABLE shop.prices DROP note")
	require.Equal(t, []string{"field-removed note"}, changed(s, open(t, db.url)))

	_, err := Open(t.Context(), none, "mysql://reader:hunter2@"+address+"/shop")
	require.ErrorContains(t, err, "Access denied")
	require.NotContains(t, err.Error(), "hunter2")
}
