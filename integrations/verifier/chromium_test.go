//go:build integration

package verifier_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/browsertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

const timeout = browsertest.Timeout

// tab is verifier.html, opened as a file.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openPage opens the page in a new tab. The test fails if the page throws, or requests anything but itself.
func openPage(browser context.Context, t *testing.T, before ...chromedp.Action[chromedp.Void]) tab {
	t.Helper()
	path := filepath.ToSlash(testenv.Path("integrations", "verifier", "verifier.html"))
	address := (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(path, "/")}).String()

	var mu sync.Mutex
	var seen []string
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(event.Request.URL, "data:") {
				seen = append(seen, event.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			seen = append(seen, fmt.Sprintf("exception: %+v", event.ExceptionDetails.Exception))
		}
	}))
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		if len(seen) != 1 || seen[0] != address {
			t.Errorf("want a request for the page and nothing else, got %q", seen)
		}
	})
	p := tab{t, ctx}
	p.do(append(before, chromedp.Navigate(address))...)
	return p
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// eval awaits an expression, in which each %s stands for an argument as JSON.
func eval[T any](p tab, format string, args ...any) T {
	p.t.Helper()
	for i, arg := range args {
		encoded, err := json.Marshal(arg)
		if err != nil {
			p.t.Fatal(err)
		}
		args[i] = encoded
	}
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

func (p tab) choose(paths ...string) {
	p.t.Helper()
	p.do(chromedp.SetUploadFiles(chromedp.CSS("#choose"), paths))
}

// expect waits until the element shows each of the texts.
func (p tab) expect(selector string, texts ...string) {
	p.t.Helper()
	deadline := time.Now().Add(timeout)
	for _, text := range texts {
		for {
			shown := eval[string](p, `[...document.querySelectorAll(%s)].filter((e) => e.checkVisibility()).map((e) => e.innerText).join('\n')`, selector)
			if strings.Contains(shown, text) {
				break
			}
			if time.Now().After(deadline) {
				p.t.Fatalf("%s does not show %q, but:\n%s", selector, text, shown)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func (p tab) count(selector string) int {
	p.t.Helper()
	return eval[int](p, `document.querySelectorAll(%s).length`, selector)
}
