//go:build integration

package rights_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// freeAddress is on a loopback address of its own, where no other test takes the port.
func freeAddress() string {
	var host [2]byte
	rand.Read(host[:])
	listener := rt.Must(net.Listen("tcp", fmt.Sprintf("127.45.%d.%d:0", host[0], host[1]%250+1)))
	defer listener.Close()
	return listener.Addr().String()
}

func TestExampleReadmeRunsAgainstRealPostgresFilesAndService(t *testing.T) {
	t.Parallel()
	server, name, dir := rt.Must(url.Parse(dbtest.Postgres(t))), "test_"+strings.ToLower(rand.Text()), t.TempDir()
	t.Cleanup(func() {
		db := rt.Must(sql.Open("pgx", server.String()))
		defer db.Close()
		rt.Must(db.Exec("DROP DATABASE IF EXISTS " + name + " WITH (FORCE)"))
		rt.Must(db.Exec("DROP ROLE IF EXISTS " + name + "_analyst"))
	})
	// Only the names that are shared with the rest of the machine are changed.
	own := strings.NewReplacer("rights_example", name, "localhost:8470", freeAddress(), "localhost:8471", freeAddress(), "examples/rights/.", dir+"/copy/.")
	rt.Must(0, os.CopyFS(dir+"/copy", os.DirFS(example(""))))
	for _, file := range []string{"config.yaml", "seed.sql"} {
		rt.Must(0, os.WriteFile(filepath.Join(dir, "copy", file), []byte(own.Replace(edited(t, file))), 0o644))
	}
	script := own.Replace(testenv.Script(edited(t, "README.md")))
	printed := rt.Must(os.Create(filepath.Join(dir, "printed")))
	defer printed.Close()
	password, _ := server.User.Password()
	shell := exec.Command("bash", "-c", script)
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = testenv.Path(), printed, printed, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(os.Environ(), "PATH="+filepath.Dir(servetest.Binary(t))+":"+os.Getenv("PATH"), "TMPDIR="+dir, "COUNTERFOIL_DATAHUB=none", "no_proxy=*",
		"PGHOST="+server.Hostname(), "PGPORT="+server.Port(), "PGUSER="+server.User.Username(), "PGPASSWORD="+password)
	rt.Must(0, shell.Start())
	err := shell.Wait()
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // Whatever a failure left running.
	output := ledgertest.Read(printed.Name())
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, want := range []string{
		"preview: purge: rows to delete: 3", "escalated: 6 contained, 1 escalated, 2 allowed", "exit status 1", "status 451", `{"sources":["approved_feed"]`,
		"indexed: approved_feed\nreviews.csv.QUARANTINED\n", "postgres passed: `its consumers can read it`", "undone: ", "status 200\nid,body,stars",
	} {
		var found bool
		if _, output, found = strings.Cut(output, want); !found {
			t.Fatalf("no %q at its place in:\n%s", want, ledgertest.Read(printed.Name()))
		}
	}
}

func TestServeAnswersForwardAuthWithoutSignIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.OK(t, "token", "create", "any")
	w.contain(rights.Escalated)
	s := servetest.StartIn(t, w.Home.Home, "--require-token")
	for asset, want := range map[string]int{api: 451, volume: 204} {
		answer := servetest.Do(t, http.MethodPost, s.API+"/v1/forward-auth?urn="+url.QueryEscape(asset), nil, "Origin", "https://shop.example.com")
		equal(t, asset, []any{answer.Status, answer.Header.Get("Cache-Control"), answer.Body}, []any{want, "no-store", ""})
	}
}
