package connector_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/webhook"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
)

// A use is a connector with a run that saves to memory.
type use struct {
	*testing.T
	connector.Connector
	run *connector.Run
}

func newUse(t *testing.T, dir string, binding connector.Binding, action string) *use {
	run := &connector.Run{Dir: dir, Post: webhook.Post, Save: func([]byte) error { return nil }, Task: connector.Task{Asset: "urn:li:tag:a", Action: action, Key: "key"}}
	return &use{t, connector.For(binding, action)[0], run}
}

// does checks the result of Apply or Undo: "changed", "unchanged", or a part of the error.
func (u *use) does(do func(context.Context, *connector.Run) (bool, error), want string) {
	u.Helper()
	changed, err := do(u.Context(), u.run)
	got := map[bool]string{true: "changed", false: "unchanged"}[changed]
	if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
		u.Fatalf("want %q, got %s and %v", want, got, err)
	}
}

func (u *use) sees(look func(context.Context, *connector.Run) connector.Probe, passed bool, saying string) {
	u.Helper()
	if p := look(u.Context(), u.run); p.Passed != passed || !strings.Contains(fmt.Sprint(p.Observed, p.Cause), saying) {
		u.Fatalf("want passed=%t and %q, got %+v", passed, saying, p)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
}

func holds(t *testing.T, dir, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
		t.Fatalf("%s: want %q, got %q and %v", name, want, got, err)
	}
}

func files(path string) connector.Binding {
	return connector.Binding{Files: &connector.FilesBinding{Root: "root", Path: path}}
}

func TestQuarantineMovesAFolderAndUndoOverwritesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "root/out/day/1.csv", "first")
	u := newUse(t, dir, files("out/day"), connector.Quarantine)
	u.sees(u.Probe, false, "still exists")
	u.does(u.Apply, "changed")
	u.does(u.Apply, "unchanged")
	u.sees(u.Probe, true, "")
	u.sees(u.ProbeRestored, false, "")
	holds(t, dir, "root/out/day.QUARANTINED", "urn:li:tag:a is in quarantine, because the right to use its source has changed.\n")

	write(t, dir, "root/out/day/1.csv", "published again")
	u.does(u.Undo, "something new")
	u.does(u.Apply, "changed")
	u.does(u.Undo, "changed")
	u.does(u.Undo, "unchanged")
	u.sees(u.ProbeRestored, true, "")
	holds(t, dir, "root/out/day/1.csv", "published again")
	holds(t, dir, "root/out/day.QUARANTINED", "")
}

func TestFileThatChangedInQuarantineFailsTheProbeAndIsNotRestored(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "root/a.csv", "rows")
	u := newUse(t, dir, files("a.csv"), connector.Quarantine)
	u.does(u.Apply, "changed")
	moved, _ := filepath.Glob(filepath.Join(dir, "root/.quarantine/*/a.csv"))
	write(t, "", moved[0], "other rows")
	u.sees(u.Probe, false, "does not hold")
	u.does(u.Undo, "has changed in quarantine")
}

func TestQuarantineResumesBetweenSavingAndMoving(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "root/a.csv", "rows")
	u := newUse(t, dir, files("a.csv"), connector.Quarantine)
	u.run.Save = func(data []byte) error {
		u.run.Saved, u.run.Save = data, func([]byte) error { return nil }
		return errors.New("killed")
	}
	u.does(u.Apply, "killed")
	holds(t, dir, "root/a.csv", "rows")
	u.does(u.Apply, "changed")
	u.does(u.Undo, "changed")
	holds(t, dir, "root/a.csv", "rows")
}

func TestMisspeltPathIsNotContainment(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "root/a.csv", "rows")
	for _, action := range []string{connector.Quarantine, connector.Purge} {
		u := newUse(t, dir, files("b.csv"), action)
		u.does(u.Apply, "nothing is at")
	}
	u := newUse(t, dir, files("a.csv"), connector.Purge)
	u.sees(u.Probe, false, "still exists")
	u.does(u.Apply, "changed")
	u.does(u.Apply, "unchanged")
	u.sees(u.Probe, true, "")
	must(t, os.Remove(filepath.Join(dir, "root")))
	u.sees(u.Probe, false, "cannot open files.root")
}

func TestPathsAndLinksCannotLeaveTheRoot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "outside/a.csv", "not ours")
	write(t, dir, "root/a.csv", "rows")
	write(t, dir, "root/folder/b.csv", "rows")
	for link, target := range map[string]string{
		"file": "../outside/a.csv", "dir": filepath.Join(dir, "outside"), "folder/link": "../../outside", "inside": "a.csv", "a.csv.QUARANTINED": "../outside/a.csv",
	} {
		if err := os.Symlink(target, filepath.Join(dir, "root", link)); err != nil {
			t.Skip("this system makes no links:", err)
		}
	}
	for path, want := range map[string]string{"../outside/a.csv": "escapes", "file": "link", "dir/a.csv": "link", "folder": "link", "inside": "link"} {
		for _, action := range []string{connector.Quarantine, connector.Purge} {
			u := newUse(t, dir, files(path), action)
			u.does(u.Apply, want)
			u.sees(u.Probe, false, "")
		}
	}
	linked := files("a.csv")
	linked.Files.Quarantine = "dir"
	u := newUse(t, dir, linked, connector.Quarantine)
	u.does(u.Apply, "link")
	u = newUse(t, dir, files("a.csv"), connector.Quarantine)
	u.does(u.Apply, "changed")
	holds(t, dir, "outside/a.csv", "not ours")
	if entries, _ := os.ReadDir(filepath.Join(dir, "outside")); len(entries) != 1 {
		t.Errorf("outside the root there is now %v", entries)
	}
}

func TestNotFoundServerErrorOrTimeOutIsNotContainment(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Location", "/451")
		w.WriteHeader(status)
	}))
	defer server.Close()
	service := func(path string) *use {
		return newUse(t, "", connector.Binding{HTTP: &connector.HTTPBinding{URL: server.URL + "/" + path}}, connector.Freeze)
	}
	for _, status := range []string{"200", "302", "401", "403", "404", "451", "500", "503"} {
		u := service(status)
		u.sees(u.Probe, status == "451", "answered "+status)
		u.sees(u.ProbeRestored, status == "200", "answered "+status)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if u := service("hang"); u.Probe(ctx, u.run).Passed {
		t.Error("a time-out passed")
	}
}

func jobOf(j *connector.Job) connector.Binding {
	return connector.Binding{Jobs: map[string]*connector.Job{"rebuild": j}}
}

func TestCommandJobIsToldItsTaskAndJudgedByItsProbe(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands need sh")
	}
	t.Setenv("COUNTERFOIL_DATABASE", "secret")
	dir := t.TempDir()
	command := func(script string, timeout time.Duration) *use {
		return newUse(t, dir, jobOf(&connector.Job{Command: []string{"sh", "-c", script}, Timeout: timeout, Probe: &connector.Check{Command: []string{"test", "-f", "built"}}}), "rebuild")
	}
	u := command("true", 0)
	u.does(u.Apply, "changed")
	u.sees(u.Probe, false, "exited with 1")
	u = command("exit 3", 0)
	u.does(u.Apply, "exit status 3")
	u = command("exec sleep 600", 20*time.Millisecond)
	u.does(u.Apply, "did not end within")
	u = command(`echo $RIGHTS_ACTION $RIGHTS_ASSET $RIGHTS_IDEMPOTENCY_KEY $COUNTERFOIL_DATABASE >>built`, 0)
	u.does(u.Apply, "changed")
	u.sees(u.Probe, true, "")
	u.run.Done = true
	u.does(u.Apply, "unchanged")
	holds(t, dir, "built", "rebuild urn:li:tag:a key\n")
	u.does(u.Undo, "cannot be undone")
}

func TestWebhookJobIsSignedAndWaitedFor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "secret", "shared\n")
	var polls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.Header.Get("Webhook-Signature") == "" || r.Method == http.MethodGet && r.Header.Get("Authorization") != "Bearer shared" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method == http.MethodPost || polls.Add(1) < 3 {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	defer server.Close()
	u := newUse(t, dir, jobOf(&connector.Job{Webhook: server.URL, SecretFile: "secret", Probe: &connector.Check{URL: server.URL, TokenFile: "secret"}}), "rebuild")
	u.does(u.Apply, "changed")
	u.sees(u.Probe, true, "answered 200")
}
