// Package browsertest starts Chromium for tests.
package browsertest

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// Timeout bounds each wait. It is long, since only a failure or a busy machine uses it up.
const Timeout = 3 * time.Minute

// shared is the browser of the tests that are running.
var shared struct {
	sync.Mutex
	users   int
	browser context.Context
	stop    func()
}

// Start returns a browser that lasts at least as long as the test, and reaches only 127.0.0.1.
// Tests that call it before t.Parallel all get the same one.
func Start(t *testing.T) context.Context {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.users == 0 {
		shared.browser, shared.stop = launch(t)
	}
	shared.users++
	t.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		shared.users--
		if shared.users == 0 {
			shared.stop()
		}
	})
	return shared.browser
}

func launch(t *testing.T) (browser context.Context, stop func()) {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("COUNTERFOIL_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("install Chromium, or set COUNTERFOIL_TEST_CHROMIUM to its path: %v", err)
	}
	bounded, cancel := context.WithTimeout(context.Background(), 10*Timeout)
	allocator, release := chromedp.NewExecAllocator(bounded, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.WSURLReadTimeout(Timeout),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Otherwise each page that is opened starts a process or a frame of its own.
		chromedp.Flag("disable-features", "site-per-process,Translate,BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess"),
	)...)
	browser, closeBrowser := chromedp.NewContext(allocator)
	stop = func() {
		closeBrowser()
		release()
		cancel()
	}
	if err := chromedp.Do(browser); err != nil {
		stop()
		t.Fatal(err)
	}
	return browser, stop
}
