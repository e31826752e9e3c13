//go:build integration

package console_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/browsertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// serveDemo returns the sign-in link of counterfoil demo --serve.
func serveDemo(t *testing.T) string {
	ctx, cancel := context.WithTimeout(context.Background(), 3*browsertest.Timeout)
	demo := exec.CommandContext(ctx, servetest.Binary(t), "demo", "--serve")
	demo.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	output := rt.Must(demo.StdoutPipe())
	rt.Must(0, demo.Start())
	t.Cleanup(func() {
		cancel()
		_ = demo.Wait()
	})
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if link, found := strings.CutPrefix(strings.TrimSpace(lines.Text()), "Console: "); found {
			go io.Copy(io.Discard, output) //nolint:errcheck // It ends with the process.
			return strings.Replace(link, "localhost", "127.0.0.1", 1)
		}
	}
	t.Fatal("the demo printed no link")
	return ""
}

// TestTheDemo also makes docs/console.png, if COUNTERFOIL_TEST_SCREENSHOT names that file.
func TestTheDemo(t *testing.T) {
	t.Parallel()
	link, b := serveDemo(t), openTab(t)
	run(b, chromedp.EmulateViewport(1360, 860))
	b.open(link)
	b.click("#campaigns a.lead")
	campaign := run(b, chromedp.Evaluate[string](`location.href`))
	b.expect("#radius svg", "commerce.customers", "pricing.discounts", "commerce.orders", "pricing_agent", "At risk")
	if path := os.Getenv("COUNTERFOIL_TEST_SCREENSHOT"); path != "" {
		run(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, err := chromedp.Call(ctx, emulation.SetScrollbarsHidden, emulation.SetScrollbarsHiddenParams{Hidden: true})
			return err
		}))
		height := run(b, chromedp.Evaluate[int64](`Math.ceil(document.querySelector('#findings').getBoundingClientRect().bottom) + 17`))
		run(b, chromedp.EmulateViewport(1360, height, chromedp.EmulateScale(1.5)))
		rt.Must(0, os.WriteFile(path, run(b, chromedp.CaptureScreenshot()), 0o644))
	}

	b.click(".brand")
	b.click("#queue a.lead")
	b.click("#approve")
	b.expect("#decisions", "Approved by operator", "Attested by the server")
	b.click("#apply")
	servetest.Eventually(t, "the campaign is closed", func() bool {
		b.open(campaign)
		return strings.Contains(b.text("h1"), "Closed")
	})
}
