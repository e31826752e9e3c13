//go:build integration

package cli_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/browsertest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
)

// A reader has one tab, which may ask for nothing but files.
type reader struct {
	*testing.T
	ctx context.Context
}

func newReader(t *testing.T) reader {
	var mu sync.Mutex
	var requests []string
	ctx, cancel := chromedp.NewContext(browsertest.Start(t), chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		if sent, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasSuffix(sent.Request.URL, "/dossier.html") && sent.Request.URL != "data:," {
			requests = append(requests, sent.Request.URL)
		}
	}))
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		require.Empty(t, requests)
	})
	return reader{t, ctx}
}

func (r reader) load(page string) {
	path := filepath.Join(r.TempDir(), "dossier.html")
	require.NoError(r, os.WriteFile(path, []byte(page), 0o600))
	require.NoError(r, chromedp.Do(r.ctx, chromedp.Navigate((&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String())))
}

func (r reader) eval(expression string) string {
	value, err := chromedp.Run(r.ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
	require.NoError(r, err)
	return value
}

// shown waits until the page has drawn itself anew, and returns its text.
func (r reader) shown() string {
	return r.eval(fmt.Sprintf(`new Promise((done, fail) => {
		setTimeout(fail, %d);
		const look = () => {
			const main = document.querySelector('main:not([data-seen])');
			if (!main) return setTimeout(look, 10);
			main.dataset.seen = '';
			done(document.body.innerText);
		};
		look();
	})`, browsertest.Timeout.Milliseconds()))
}

func (r reader) choose(policy string) string {
	require.NoError(r, chromedp.Do(r.ctx, chromedp.SetUploadFiles(chromedp.CSS("#policy"), []string{policy})))
	return r.shown()
}

func TestInChromium(t *testing.T) {
	s, r := newShop(t, ""), newReader(t)
	path, policy := s.Out(t, "dossier", "--ref", "order-7", s.traces), s.Out(t, "trust", "export")
	page := lt.Read(path)

	r.load(edited(t, strings.ReplaceAll(page, "\n", "\r\n"), "<body>", "<body><p>Added by hand</p>"))
	text := r.shown()
	require.Contains(t, text, "Not checked yet")
	require.NotContains(t, text, "Added by hand")

	text = r.choose(policy)
	for _, want := range []string{
		"Checked: genuine and unchanged", "Reference: order-7", "questioned, and has been accepted", strings.Replace(answer, "\u202e", "U+202E", 1),
		"It asked the model <b>gpt</b>.", "It used the tool check_limit.", "It read limits.", "quotes, on 1 March 2026", "runs that are left out",
		"A gate held the call of check_limit for review.", "risk rejected the call of check_limit", "risk approved leaving a decision as it is", "The decision was accepted as it is.",
		"The tool price was recalled. This decision may have been affected.", "Secret prompt. THE END",
	} {
		require.Contains(t, text, want)
	}
	require.Equal(t, "0 Decision dossier", r.eval("`${document.images.length} ${document.title}`"))

	refused := func(text, why string) {
		t.Helper()
		require.Contains(t, text, why)
		require.NotContains(t, text, "euros")
	}
	refused(r.choose(lt.New(t, "").Out(t, "trust", "export")), "does not accept the dossier")
	refused(r.choose(path), "bad-policy")
	require.Contains(t, r.choose(policy), "Checked: genuine and unchanged")

	for name, edit := range edits {
		r.load(edited(t, page, edit.old, edit.new))
		if name == "the program" {
			refused(r.eval("document.body.innerText"), "the file was changed or damaged")
			continue
		}
		refused(r.shown(), "Check failed: this file was changed")
	}
	for code, change := range forgeries {
		r.load(s.forged(t, path, change))
		refused(r.shown(), code)
	}
}
