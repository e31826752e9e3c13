//go:build integration

package console_test

import (
	"bufio"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/browsertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// serveDemo returns the sign-in link of counterfoil demo --serve.
func serveDemo(t *testing.T) string {
	ctx, cancel := context.WithTimeout(context.Background(), 3*browsertest.Timeout)
	demo := exec.CommandContext(ctx, servetest.Binary(t), "demo", "--serve", "--listen", "127.0.0.1:0")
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
			return link
		}
	}
	t.Fatal("the demo printed no link")
	return ""
}

// drag presses the mouse on one element, and lets go of it on another.
func (b tab) drag(from, to string) {
	b.t.Helper()
	centre := func(selector string) []float64 {
		return run(b, chromedp.Evaluate[[]float64](fmt.Sprintf(`((r) => [r.x + r.width / 2, r.y + r.height / 2])(document.querySelector(%q).getBoundingClientRect())`, selector)))
	}
	start, end := centre(from), centre(to)
	run(b, chromedp.MouseEvent("mousePressed", start[0], start[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	run(b, chromedp.MouseEvent("mouseMoved", end[0], end[1], chromedp.ButtonLeft))
	b.leave(chromedp.MouseEvent("mouseReleased", end[0], end[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

// fetch returns what a link leads to.
func (b tab) fetch(link string) string {
	b.t.Helper()
	run(b, chromedp.Evaluate[bool](fmt.Sprintf(`window.fetched = null; fetch(document.querySelector(%q).href).then((r) => r.text()).then((text) => { window.fetched = text; }); true`, link)))
	b.until("window.fetched")
	return run(b, chromedp.Evaluate[string]("window.fetched"))
}

func (b tab) number(name string) int {
	b.t.Helper()
	return rt.Must(strconv.Atoi(strings.ReplaceAll(strings.Fields(b.text("[data-count=" + name + "]"))[0], ",", "")))
}

// picture makes docs/console.png, if COUNTERFOIL_TEST_SCREENSHOT names that file.
func (b tab) picture() {
	path := os.Getenv("COUNTERFOIL_TEST_SCREENSHOT")
	if path == "" {
		return
	}
	run(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetScrollbarsHidden, emulation.SetScrollbarsHiddenParams{Hidden: true})
		return err
	}))
	run(b, chromedp.EmulateViewport(1360, 860))
	height := run(b, chromedp.Evaluate[int64](`Math.ceil(document.querySelector('#findings tbody tr:nth-child(3)').getBoundingClientRect().bottom + scrollY)`))
	run(b, chromedp.EmulateViewport(1360, height, chromedp.EmulateScale(1.5)))
	rt.Must(0, os.WriteFile(path, run(b, chromedp.CaptureScreenshot()), 0o644))
}

// TestTheDemo goes from "prices were wrong on Tuesday" to a work list and an approved plan, by clicking.
func TestTheDemo(t *testing.T) {
	b := openTab(t)
	link := serveDemo(t)
	b.open(link)
	require.Greater(t, b.number("decisions"), 2500)
	b.look("overview")
	b.click("#recall")
	b.look("causes")
	b.fill("#cause", "price")
	b.leave(chromedp.KeyEvent(kb.Enter))
	b.expect("#causes li:first-child", "shop.main.prices")
	b.click("#causes a.lead")
	b.tick("[name=field][value=price]")
	tuesday := time.Now().UTC().AddDate(0, 0, -2)
	for tuesday.Weekday() != time.Tuesday {
		tuesday = tuesday.AddDate(0, 0, -1)
	}
	bar := func(day time.Time) string { return fmt.Sprintf(`.chart a[data-from^="%s"]`, day.Format(time.DateOnly)) }
	b.drag(bar(tuesday), bar(tuesday.AddDate(0, 0, -1)))
	b.expect("#open", "price was wrong: Mon", " to Tue")
	b.click(bar(tuesday))
	b.expect("#open", "price was wrong: "+tuesday.Format("Mon 2 Jan 2006"))
	promised := b.number("quarantined")
	b.look("preview")
	b.click("#open-recall")
	b.expect("h1", "Recall of shop.main.prices", "Open")
	require.Equal(t, promised, b.number("quarantined"))
	b.expect("#radius svg", "support_agent", "payout_agent", "hand-off", "same conversation")
	campaign := b.location()
	workList := rt.Must(csv.NewReader(strings.NewReader(b.fetch("#export"))).ReadAll())
	require.Len(t, workList, b.number("listed")+1)
	require.Equal(t, "pay_refund", workList[1][3])

	// No money left the shop for a quote, so those are accepted.
	b.click(`#radius svg a[href*="agent=quote_agent"]`)
	quotes := b.number("listed")
	require.Less(t, quotes, promised)
	b.tick("#findings [name=id]")
	b.expect("#propose", "the 1 ticked")
	b.tick("#findings [name=id]")
	b.fill("[name=accept]", "Quotes are not binding.")
	b.click("#propose")
	b.expect("h1", fmt.Sprint("Accept ", quotes, " decisions"))
	b.click(`.side a[href="/people"]`)
	b.fill("#links input[name=name]", "risk-team")
	b.click("#make-link")
	b.open(b.text("#secret"))
	b.click("#queue a.lead")
	b.click("#approve-apply")
	b.await(campaign, "#progress", fmt.Sprintf("%d of %d settled", quotes, promised))
	b.look("campaign")
	b.picture()
	b.click("#findings a.lead")
	b.expect("#standing", "does not stand")
	b.look("decision")

	run(b, chromedp.KeyEvent("/"))
	b.until(`document.activeElement.id === 'find'`)
	run(b, chromedp.KeyEvent(kb.Backspace+"order-1742")) // The driver types a key even if the page prevents that.
	b.until(`document.querySelector('#suggestions').innerText.includes('Order 1742')`)
	run(b, chromedp.KeyEvent(kb.ArrowDown))
	b.leave(chromedp.KeyEvent(kb.Enter))
	b.expect("h1", "Order 1742")
	site, _, _ := strings.Cut(link, "/sign-in")
	if testenv.IsNightly() {
		b.lookAtTheRest(site)
	}
	b.open(site + "/trust")
	b.click(`a[href="/verifier.html"]`)
	require.True(t, run(b, chromedp.Evaluate[bool](`typeof verify === 'function'`)), "the verifier's scripts did not run")
}
