//go:build unix

package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// secretOf returns a new home's keys and policy by file name.
func secretOf(t *testing.T) map[string][]byte {
	dir := clitest.New(t, "").Dir
	files := map[string][]byte{"trust.json": must(os.ReadFile(filepath.Join(dir, "trust.json")))}
	for _, name := range []string{keyfile.Issuer, keyfile.Log, keyfile.Commitment} {
		files[name] = must(os.ReadFile(filepath.Join(dir, "keys", name)))
	}
	return files
}

// mount lays files out as Kubernetes does a Secret, and swaps them as it does.
func mount(t *testing.T, dir string, files map[string][]byte) {
	check(t, os.Chmod(dir, 0o755))
	version := must(os.MkdirTemp(dir, "..version"))
	for name, data := range files {
		check(t, os.WriteFile(filepath.Join(version, name), data, 0o444))
		_ = os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name))
	}
	check(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..next")))
	check(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	for _, folder := range []string{version, dir} {
		check(t, os.Chmod(folder, 0o555))
		t.Cleanup(func() { _ = os.Chmod(folder, 0o755) })
	}
}

func TestKeysFollowAReadOnlyMount(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		files, other, secret := secretOf(t), secretOf(t), t.TempDir()
		files["config.yaml"] = []byte("keys: " + secret + "\ntrust: " + filepath.Join(secret, "trust.json"))
		mount(t, secret, files)
		// Beside PostgreSQL the whole home can be the mount.
		h := &clitest.Home{Dir: secret, Database: database}
		if database == "" {
			h.Dir = t.TempDir()
			check(t, os.Symlink(filepath.Join(secret, "config.yaml"), filepath.Join(h.Dir, "config.yaml")))
		}
		s := servetest.StartIn(t, h)
		s.Send(t, newBody())
		s.Receipts(t, 1)

		files[keyfile.Issuer] = other[keyfile.Issuer]
		mount(t, secret, files)
		refusesToStart(t, h, "does not accept")
		servetest.Eventually(t, "the key is found unusable", func() bool { return s.Get(t, "/readyz").Status != http.StatusOK })
		wantAnswer(t, s.Get(t, "/readyz"), 503, "keys cannot be used")
		s.Send(t, newBody())
		servetest.Eventually(t, "sealing waits", func() bool { return metric(t, s, "seal_failures_total") > 0 })

		policy := must(trust.ParsePolicy(files["trust.json"]))
		policy.Keys = append(policy.Keys, must(trust.ParsePolicy(other["trust.json"])).Keys...)
		files["trust.json"] = must(policy.Marshal())
		mount(t, secret, files)
		receipts := s.Receipts(t, 2)
		if receipts[0].Header().Issuer == receipts[1].Header().Issuer {
			t.Error("the replaced key still signs")
		}
		wantAnswer(t, s.Get(t, "/readyz"), 200, "ok")

		files[keyfile.Commitment] = other[keyfile.Commitment]
		mount(t, secret, files)
		refusesToStart(t, h, "another commitment key")
		time.Sleep(keyring.Reload)
		wantAnswer(t, s.Get(t, "/readyz"), 503, "keys cannot be used")
		written := slices.DeleteFunc(must(os.ReadDir(secret)), func(e os.DirEntry) bool { return e.Name()[0] == '.' || files[e.Name()] != nil })
		if len(written) > 0 {
			t.Errorf("serve wrote %v to the mount", written)
		}
	})
}

func TestKeysAreNeverGeneratedBesidePostgreSQL(t *testing.T) {
	t.Parallel()
	// It must fail before it looks for the database.
	h := &clitest.Home{Dir: t.TempDir(), Database: "postgres:///none?host=" + t.TempDir()}
	refusesToStart(t, h, "keys are never generated")
	if made := must(os.ReadDir(h.Dir)); len(made) > 0 {
		t.Errorf("serve made %v", made)
	}
}
