//go:build integration && nightly

package witness_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/peertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

type litewitness struct {
	*peertest.Process
	key string
}

func startLitewitness(t *testing.T, name string) *litewitness {
	// The path of a socket must be short.
	dir, err := os.MkdirTemp("", "witness")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "agent")
	(&peertest.Process{Network: "unix", Address: socket, Dir: dir, Args: []string{"ssh-agent", "-D", "-a", socket}}).Start(t)
	peertest.Run(t, dir, nil, "ssh-keygen", "-t", "ed25519", "-N", "", "-f", "key")
	peertest.Run(t, dir, []string{"SSH_AUTH_SOCK=" + socket}, "ssh-add", "key")
	fingerprint := strings.Fields(peertest.Run(t, dir, nil, "ssh-keygen", "-l", "-f", "key.pub"))[1]
	address := peertest.FreeAddress(t)
	w := &litewitness{Process: &peertest.Process{Network: "tcp", Address: address, Dir: dir, Args: []string{
		filepath.Join(peertest.Program(t, "COUNTERFOIL_TEST_LITEWITNESS_BIN"), "litewitness"),
		"-name", name, "-listen", address, "-ssh-agent", socket, "-key", fingerprint,
	}}}
	w.Start(t)
	w.key = regexp.MustCompile(`vkey="?([^\s"]+)`).FindStringSubmatch(lt.Read(filepath.Join(dir, "litewitness.log")))[1]
	return w
}

func (w *litewitness) control(t *testing.T, args ...string) {
	peertest.Run(t, w.Dir, nil, append([]string{filepath.Join(filepath.Dir(w.Args[0]), "witnessctl")}, args...)...)
}

func logKey(t *testing.T, h *lt.Home) (origin, key string) {
	key = clitest.Lines[struct {
		Keys []string `json:"log_keys"`
	}](t, h.OK(t, "witness", "list", "--json"))[0].Keys[0]
	origin, _, _ = strings.Cut(key, "+")
	return origin, key
}

func configure(t *testing.T, h *lt.Home, settings map[string]any) {
	text, err := json.Marshal(map[string]any{"witness": settings})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(h.Config.ConfigFile(), text, 0o600))
}

// twoOfThree returns a home whose policy demands two of three witnesses, which know its log.
func twoOfThree(t *testing.T, database string) (h *lt.Home, witnesses []*litewitness) {
	h = lt.New(t, database)
	origin, key := logKey(t, h)
	var urls []string
	for i := range 3 {
		w := startLitewitness(t, fmt.Sprintf("example.org/witness-%d", i))
		w.control(t, "add-log", "-origin", origin)
		w.control(t, "add-key", "-origin", origin, "-key", key)
		h.OK(t, "witness", "add", w.key)
		witnesses, urls = append(witnesses, w), append(urls, "http://"+w.Address)
	}
	h.OK(t, "witness", "quorum", "2")
	configure(t, h, map[string]any{"urls": urls, "interval": "100ms"})
	return h, witnesses
}

// inBrowserCode returns the verdict and reasons of the browser verifier's scripts.
func inBrowserCode(t *testing.T, policy, bundle string) string {
	const script = `import './test/source.js'; import { jobOf } from './test/vectors.js';
		const { verdict, reasons } = await summarize(jobOf({ files: { policy: process.env.POLICY, input: process.env.BUNDLE }, flags: {} }));
		console.log(verdict, ...reasons);`
	return strings.TrimSpace(peertest.Run(t, testenv.Path("integrations", "verifier"), []string{"POLICY=" + policy, "BUNDLE=" + bundle},
		"node", "--input-type=module", "--eval", script))
}

type datedLine struct {
	ExistedBy time.Time `json:"existed_by"`
	DatedBy   []string  `json:"dated_by"`
}

func TestOneOfThreeWitnessesMayBeDown(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h, witnesses := twoOfThree(t, database)
		// The sizes cross the levels at which the ledger stores hashes.
		for _, more := range []int{1, 2, 13, 1, 30} {
			h.Fill(t, more)
			require.Equal(t, 3, strings.Count(h.OK(t, "witness"), "cosigned"))
		}
		h.OK(t, "doctor")

		witnesses[0].Kill()
		h.Fill(t, 3)
		require.Contains(t, h.OK(t, "witness"), "cannot be reached")
		h.Fails(t, 2, witnesses[0].Address+": it cannot be reached", "doctor")
		h.Fill(t, 1)
		bundle := h.Out(t, "export")
		lines := clitest.Lines[datedLine](t, h.OK(t, "verify", "--json", "--complete", bundle))
		require.Len(t, lines, 51)
		for _, line := range lines {
			require.WithinDuration(t, time.Now(), line.ExistedBy, 10*time.Minute)
			require.Len(t, line.DatedBy, 2)
		}
		require.Equal(t, "valid", inBrowserCode(t, h.Config.Trust, bundle))

		witnesses[1].Kill()
		h.Fill(t, 1)
		h.Fails(t, 2, "1 of the 2 cosignatures", "witness")
		witnesses[0].Start(t)
		// With no memory of their sizes, it must learn them from the witnesses.
		h.Exec(t, `DELETE FROM evidence_sources`)
		h.OK(t, "witness")
	})
}

func TestAForkGetsNoQuorum(t *testing.T) {
	h, _ := twoOfThree(t, "")
	h.Fill(t, 3)
	h.OK(t, "witness")
	copied := &clitest.Home{Dir: filepath.Join(t.TempDir(), "home")}
	require.NoError(t, os.CopyFS(copied.Dir, os.DirFS(h.Dir)))
	fork := lt.Open(t, copied)
	h.Fill(t, 2)
	h.OK(t, "witness")

	fork.Fails(t, 1, "with 5 receipts where this ledger has 3", "witness")
	for n, more := range []int{2, 4} {
		for i := range more {
			doc := fork.NextRun(1)
			doc.Header.Agent = fmt.Sprint("forged ", n, i)
			fork.Add(t, doc)
		}
		result := fork.Fails(t, 1, "0 of the 2 cosignatures", "witness")
		require.Equal(t, 3, strings.Count(result.Stdout, "whose first 5 receipts are not ours"))
	}
	fork.Fails(t, 1, "conflict at", "doctor")
	bundle := fork.Out(t, "export", "--unwitnessed")
	h.Fails(t, 1, "too-few-witnesses", "verify", bundle)
	require.Equal(t, "untrusted too-few-witnesses", inBrowserCode(t, h.Config.Trust, bundle))
	require.NotContains(t, lt.Read(fork.Out(t, "export")), "forged")

	server := servetest.StartIn(t, fork.Home)
	awaitMetric(t, server, "counterfoil_witness_conflicts 3")
	h.OK(t, "witness")
}

func awaitMetric(t *testing.T, s *servetest.Server, line string) {
	servetest.Eventually(t, line, func() bool { return strings.Contains(s.Get(t, "/metrics").Body, line+"\n") })
}

func TestServeSealsWhileWitnessesAreDown(t *testing.T) {
	h, witnesses := twoOfThree(t, "")
	for _, w := range witnesses {
		w.Kill()
	}
	server := servetest.StartIn(t, h.Home)
	server.SendFiles(t, testenv.Path("examples", "traces", "pricing-agent.pb"))
	server.Receipts(t, 1)
	awaitMetric(t, server, "counterfoil_witnesses_failing 3")
	awaitMetric(t, server, "counterfoil_unwitnessed_receipts 1")
	witnesses[0].Start(t)
	witnesses[2].Start(t)
	awaitMetric(t, server, "counterfoil_unwitnessed_receipts 0")
	awaitMetric(t, server, "counterfoil_witnesses_failing 1")
}

func TestWitnessesFollowANewLogKey(t *testing.T) {
	h, witnesses := twoOfThree(t, "")
	h.Fill(t, 2)
	h.OK(t, "witness")
	h.OK(t, "key", "revoke", "log")
	h.OK(t, "verify", "--complete", h.Out(t, "export"))
	h.Fill(t, 1)
	h.Fails(t, 2, "does not know this log or its key", "witness")
	origin, key := logKey(t, h)
	for _, w := range witnesses {
		w.control(t, "add-key", "-origin", origin, "-key", key)
	}
	require.Contains(t, h.OK(t, "verify", "--complete", h.Out(t, "export")), "3 valid")
}

func startAuthority(t *testing.T) (url, chain string) {
	address := peertest.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	(&peertest.Process{Network: "tcp", Address: address, Dir: t.TempDir(), Args: []string{
		peertest.Program(t, "COUNTERFOIL_TEST_TIMESTAMP_SERVER"), "serve", "--host", host, "--port", port, "--disable-ntp-monitoring",
	}}).Start(t)
	url = "http://" + address + "/api/v1/timestamp"
	return url, lt.File(t, servetest.Do(t, http.MethodGet, url+"/certchain", nil).Body)
}

func TestSigstoreStampsAndOpenSSLAgrees(t *testing.T) {
	url, chain := startAuthority(t)
	_, otherChain := startAuthority(t)
	h := lt.New(t, "")
	configure(t, h, map[string]any{"timestamp_urls": []string{url}})
	h.Fill(t, 2)
	h.Fails(t, 2, "the policy has no timestamp authority", "witness")
	h.OK(t, "witness", "add-authority", otherChain, "--name", "other")
	h.Fails(t, 2, "no timestamp authority in the policy made it", "witness")
	h.OK(t, "witness", "add-authority", chain, "--name", "sigstore")
	h.OK(t, "witness")

	stamp := filepath.Join(t.TempDir(), "stamp.tsr")
	text, _, _ := strings.Cut(h.OK(t, "checkpoint", "--timestamp", stamp), "\n\n")
	said := peertest.Run(t, "", nil, "openssl", "ts", "-verify", "-data", lt.File(t, text, "\n"), "-in", stamp, "-CAfile", chain)
	require.Contains(t, said, "Verification: OK")

	h.Fill(t, 1)
	bundle := h.Out(t, "export")
	h.OK(t, "witness")
	require.Zero(t, h.Count(t, "evidence WHERE timestamps LIKE '%'||char(10)||'%'"), "a checkpoint was stamped twice")
	lines := clitest.Lines[datedLine](t, h.OK(t, "verify", "--json", "--complete", bundle))
	require.Len(t, lines, 3)
	for _, line := range lines {
		require.WithinDuration(t, time.Now(), line.ExistedBy, 10*time.Minute)
		require.Equal(t, []string{"sigstore"}, line.DatedBy)
	}
	require.Equal(t, "valid", inBrowserCode(t, h.Config.Trust, bundle))
}
