//go:build integration

package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/browsertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/oidctest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

var onLoopback = regexp.MustCompile(`^(https?://127\.0\.0\.1:|data:)`)

type tab struct {
	t   *testing.T
	ctx context.Context
}

// openTab makes the test parallel, and gives it cookies of its own in a browser that all share.
// It fails the test if a page opens a dialog, breaks its content policy, or asks for anything
// beyond loopback.
func openTab(t *testing.T) tab {
	browser := browsertest.Start(t)
	t.Parallel()
	var mu sync.Mutex
	var faults []string
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithNewBrowserContext(), chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			if address := event.Request.URL; !onLoopback.MatchString(address) {
				faults = append(faults, address)
			}
		case *page.EventJavascriptDialogOpening:
			faults = append(faults, "a dialog")
		case *log.EventEntryAdded:
			if strings.Contains(event.Entry.Text, "Content Security Policy") {
				faults = append(faults, event.Entry.Text)
			}
		}
	}))
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		if faults != nil {
			t.Errorf("the pages caused %q", faults)
		}
	})
	b := tab{t, ctx}
	run(b, chromedp.EmulateViewport(1280, 800))
	return b
}

// another opens a tab that has the same cookies.
func (b tab) another() tab {
	ctx, cancel := chromedp.NewContext(b.ctx)
	b.t.Cleanup(cancel)
	return tab{b.t, ctx}
}

func (b tab) location() string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string](`location.href`))
}

func (b tab) count(selector string) int {
	b.t.Helper()
	return run(b, chromedp.Evaluate[int](fmt.Sprintf(`document.querySelectorAll(%q).length`, selector)))
}

func (b tab) value(selector string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).value`, selector)))
}

func run[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b tab) open(address string) {
	b.t.Helper()
	run(b, chromedp.Navigate(address))
	b.settle()
}

// leave does something that leads to another page, and waits for that.
func (b tab) leave(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browsertest.Timeout)
	defer cancel()
	if _, err := chromedp.RunResponse(ctx, action); err != nil {
		b.t.Fatal(err)
	}
	b.settle()
}

func (b tab) click(selector string) {
	b.t.Helper()
	if b.count(selector) == 0 {
		b.t.Fatalf("there is no %s in:\n%s", selector, b.text("body"))
	}
	b.leave(chromedp.Click(chromedp.CSS(selector)))
}

func (b tab) text(selector string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string](fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText ?? e.textContent).join('\n')`, selector)))
}

func (b tab) expect(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		if shown := b.text(selector); !strings.Contains(shown, text) {
			b.t.Fatalf("want %q in %s, which has:\n%s", text, selector, shown)
		}
	}
}

// settle waits until the page is no longer counting.
func (b tab) settle() {
	b.t.Helper()
	b.until(`!document.querySelector('[data-refresh=counting]')`)
}

func TestFromTheOverviewToAClosedCampaign(t *testing.T) {
	b := openTab(t)
	w, provider := newWorld(t, ""), oidctest.Start(t)
	provider.Configure(t, w.Dir, "")
	stale, campaign := w.stale()
	w.serve()
	signIn := func(path, email string) {
		b.open(w.server.API + path)
		provider.Expect(oidctest.Claims{"sub": email, "email": email, "groups": []string{"approvers"}})
		b.click("a.primary")
		b.expect(".me", email)
	}

	signIn("/", "asker@example.org")
	b.expect("#attention", "pricing", "Stale")
	b.click("#attention a.lead")
	b.expect("h1", "pricing", "Stale", "In quarantine")
	b.expect("#verification", "Valid")
	b.expect("#findings", "commerce.orders", "Field retyped", "total")
	b.click("#findings a.button")
	b.expect("h1", "commerce.orders", "Open")
	b.expect("#radius svg .change", "total", "field retyped")
	b.click("#radius svg a.decision")
	b.expect("aside", stale)

	// The reason is typed, and the form sent, by keyboard alone.
	run(b, chromedp.SendKeys(chromedp.CSS("textarea[name=accept]"), "The column was only widened."))
	b.leave(chromedp.KeyEvent(kb.Tab + kb.Enter))
	b.expect("main", "The column was only widened.", "someone else must approve")
	if b.text("#approve") != "" {
		t.Error("the requester is offered to approve")
	}
	b.click(".me button")

	signIn("/plans", "approver@example.org")
	b.click("#queue a.lead")
	b.click("#approve-apply")
	b.await(w.server.API+pageOf(campaign), "h1", "Closed")
	b.expect("#findings", "Accepted")
	b.click("#findings a.lead")
	b.expect("h1", "Accepted")
	b.expect("#standing", "This decision stands", "approver@example.org approved")
	b.click(".brand")
	b.expect("#attention", "No decision is in quarantine")
}

func TestTheEmptyOverviewsCommandsWorkAsPrinted(t *testing.T) {
	b := openTab(t)
	w := newWorld(t, "")
	w.serve("--otlp-http", "127.0.0.1:0")
	b.open(w.server.Link)
	b.expect("#exporter", "OTEL_EXPORTER_OTLP_ENDPOINT="+w.server.OTLPHTTP+"\n")
	b.look("empty")
	shell := func(command string) {
		sh := exec.Command("sh", "-ec", command)
		sh.Dir = testenv.Path("examples", "refunds", "traces")
		sh.Env = []string{"PATH=" + filepath.Dir(servetest.Binary(t)) + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
		output, err := sh.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	compile := b.text("#compile")
	shell(b.text("#sample"))
	b.until(`document.querySelector('#latest')?.innerText.includes('hello_agent')`)
	shell(compile)
	b.open(w.server.API)
	b.expect("#trend + .pair", "No findings")
	b.expect("[data-count=decisions]", "10")
}

func TestHostileNamesInABrowser(t *testing.T) {
	b := openTab(t)
	w := newWorld(t, "")
	pages := w.addHostile()
	w.serve()
	b.open(w.server.Link)
	run(b, chromedp.KeyEvent(kb.Tab))
	b.expect(":focus", "Skip to the content")
	run(b, chromedp.EmulateViewport(360, 740))
	for _, path := range pages {
		b.open(w.server.API + path)
		if text := run(b, chromedp.Evaluate[string](`document.querySelector('main').textContent`)); !strings.Contains(text, strings.Replace(hostile, "\u202e", `\u202e`, 1)) {
			t.Errorf("%s does not have the name as text:\n%s", path, text)
		}
		if n := b.count("body script, main img, [onerror]"); n > 0 {
			t.Errorf("%s has %d elements that a name made", path, n)
		}
		if width := run(b, chromedp.Evaluate[int](`document.documentElement.scrollWidth`)); width > 360 {
			t.Errorf("%s is %d pixels wide on a phone", path, width)
		}
	}
}
