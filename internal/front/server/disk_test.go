//go:build integration && linux

package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func TestAFullDiskIsRetryable(t *testing.T) {
	t.Parallel()
	home := &clitest.Home{Dir: t.TempDir()}
	if err := unix.Mount("tmpfs", home.Dir, "tmpfs", 0, "size=48m"); err != nil {
		t.Skipf("cannot mount a small file system: %v", err)
	}
	t.Cleanup(func() { check(t, unix.Unmount(home.Dir, unix.MNT_DETACH)) })
	filler := filepath.Join(home.Dir, "filler")
	check(t, os.WriteFile(filler, make([]byte, 45<<20), 0o600))
	fillUp(t, servetest.StartIn(t, home), func() { check(t, os.Remove(filler)) })
}

func TestAFileSizeLimitIsRetryable(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t)
	var before unix.Rlimit
	check(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, nil, &before))
	check(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 3 << 20, Max: before.Max}, nil))
	fillUp(t, s, func() { check(t, unix.Prlimit(s.PID(), unix.RLIMIT_FSIZE, &before, nil)) })
}

// fillUp sends runs until there is no room, and expects the same process to seal
// all that it acknowledged once there is.
func fillUp(t *testing.T, s *servetest.Server, makeRoom func()) {
	s.Session(t) // Signing in writes to the ledger.
	var acknowledged [][]byte
	body := newBody()
	for ; s.Post(t, body).Status == http.StatusOK; body = newBody() {
		acknowledged = append(acknowledged, body)
		if len(acknowledged) > 10_000 {
			t.Fatal("the disk never filled")
		}
	}
	for range 50 {
		body = shape().Append(body)
	}
	wantRefusal(t, s.Post(t, body), 503, "ledger is unavailable")
	wantCode(t, invoke(t.Context(), dial(t, s.OTLPGRPC), exportMethod, body), codes.Unavailable, "ledger is unavailable")
	// On a busy machine, sealing keeps up until the disk is full.
	servetest.Eventually(t, "sealing fails too, or has nothing left", func() bool {
		return metric(t, s, "seal_failures_total") > 0 || len(s.Receipts(t, 0)) == len(acknowledged)
	})
	servetest.Eventually(t, "it is not ready", func() bool { return strings.Contains(s.Get(t, "/readyz").Body, "takes no writes") })
	makeRoom()
	servetest.Eventually(t, "it is ready", func() bool { return s.Get(t, "/readyz").Status == http.StatusOK })
	s.Send(t, body)
	s.Settle(t)
	sameIDs(t, s.Receipts(t, 0), compiled(t, s.Home, append(acknowledged, body)...))
}
