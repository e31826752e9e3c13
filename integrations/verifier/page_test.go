//go:build integration

package verifier_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/browsertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestInChromium(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	for name, test := range map[string]func(context.Context, *testing.T){
		"vectors":         testVectors,
		"receipt":         testReceiptAndOpening,
		"bundle":          testBundleByKeyboard,
		"approvals":       testApprovalsInPlainWords,
		"large bundle":    testLargeBundle,
		"hostile content": testHostileContent,
		"second policy":   testSecondPolicy,
		"unknown keys":    testUnknownKeys,
		"witnesses":       testWitnesses,
		"security policy": testContentSecurityPolicy,
		"no Ed25519":      testWithoutEd25519,
	} {
		t.Run(name, func(t *testing.T) { test(browser, t) })
	}
}

func example(name string) string { return testenv.Path("testdata", "vectors", "dbom-v1", name) }

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// testVectors also draws each report, so that every code is known to have its plain words.
func testVectors(browser context.Context, t *testing.T) {
	var vectors []struct {
		Name            string
		Files           map[string]string
		Flags, Expected map[string]any
	}
	if err := json.Unmarshal(node(t, "test/vectors.js"), &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("found no vectors: %v", err)
	}
	p := openPage(browser, t)
	p.do(chromedp.Evaluate[chromedp.Void](string(read(t, "test/summary.js"))))
	for _, vector := range vectors {
		files := map[string][]byte{}
		for use, path := range vector.Files {
			files[use] = read(t, path)
		}
		got := eval[map[string]any](p, `(async (files, flags) => {
			const [policy, input, since, opening] = ['policy', 'input', 'since', 'opening']
				.map((use) => use in files ? new File([fromBase64(files[use])], use) : undefined);
			const job = {...flags, policy, since, inputs: [input], openings: opening && [opening]};
			const report = await verify(job);
			fill('report', [drawVerdict(report), ...drawReport(report)]);
			const got = await summarize(job);
			return {...got, explained: [got.reasons, got.not_checked, got.notes, got.later].flat().every((code) => MEANINGS.has(code))};
		})(%s, %s)`, files, vector.Flags)
		vector.Expected["explained"] = true
		for member, want := range vector.Expected {
			if !reflect.DeepEqual(got[member], want) {
				t.Errorf("%s: %s is %v, want %v", vector.Name, member, got[member], want)
			}
		}
	}
}

func testReceiptAndOpening(browser context.Context, t *testing.T) {
	p := openPage(browser, t)
	p.expect("#guide", "The trust policy")
	p.choose(example("valid.dbom.json"))
	p.expect("#status", "Now add the trust policy")
	p.choose(example("opening.json"), example("trust.json"))
	p.expect("#status .valid", "Valid")
	p.expect("#report", "prüfer_agent", "gpt-4o", "commerce.orders", "net_total", "Some inputs or outputs were not recorded",
		"log-not-checked", "committed to exactly this value")
	if p.count(".unverified") != 0 {
		t.Error("valid content is marked as unverified")
	}

	p.do(chromedp.Click(chromedp.CSS(`[aria-label="Remove valid.dbom.json"]`)))
	p.expect("#status", "Now add receipts")
	p.choose(example("valid-partial.dbom.json"))
	p.expect("#report", "1 of 5 shown, 4 withheld")
}

func testBundleByKeyboard(browser context.Context, t *testing.T) {
	p := openPage(browser, t)
	p.choose(example("checkpoint-3.txt"), example("bundle-one.jsonl"), example("trust.json"))
	p.expect("#report", "A selection", "only grown since your checkpoint of 3 receipts")
	// Tab passes the three Remove buttons.
	p.do(chromedp.Focus(chromedp.CSS("#choose")), chromedp.KeyEvent(strings.Repeat(kb.Tab, 4)+" "))
	p.expect("#status .untrusted", "Untrusted")
	p.expect("#report", "leaves out some receipts")
}

func testApprovalsInPlainWords(browser context.Context, t *testing.T) {
	vector := func(name string) string { return testenv.Path("testdata", "vectors", "approvals", name) }
	p := openPage(browser, t)
	p.choose(vector("trust.json"))
	for _, c := range []struct {
		file     string
		approved bool
		texts    []string
	}{
		{"rejection.dbom.json", false, []string{"The signer rejects the plan"}},
		{"outcome.dbom.json", false, []string{"approvals-not-checked", "Different from the old one", "same input · different result", "Sandbox"}},
		{"bundle-two-approvers.jsonl", true, []string{"approver, second approver", "2026-03-03 10:00:00 UTC", "A new run took the place"}},
		{"bundle-accepted.jsonl", true, []string{"accepts this run as it is", "A run was accepted"}},
		{"bundle-one-of-two-mismatches.jsonl", false, []string{"The step is not among those approved"}},
	} {
		p.choose(vector(c.file))
		p.expect("#report h2", c.file)
		receipts := eval[int](p, `[...document.querySelectorAll('details')].map((e) => e.open = true).length`)
		p.expect("#report li:last-child details", "Issuer’s key")
		p.expect("#report", c.texts...)
		if got := eval[bool](p, `byId('report').innerText.includes('Approved by')`); got != c.approved {
			t.Errorf("%s: among %d receipts, showing who approved is %t, want %t", c.file, receipts, got, c.approved)
		}
		p.do(chromedp.Click(chromedp.CSS(`[aria-label="Remove ` + c.file + `"]`)))
		p.expect("#status", "Now add receipts")
	}
}

func testLargeBundle(browser context.Context, t *testing.T) {
	p := openPage(browser, t)
	eval[bool](p, `{
		window.framesWithProgress = 0;
		const watch = () => {
			if (byId('progress').checkVisibility() && byId('progress').value > 0) framesWithProgress++;
			requestAnimationFrame(watch);
		};
		watch();
		true;
	}`)
	p.choose(write(t, "large.jsonl", node(t, "test/large.js", "2000")),
		testenv.Path("testdata", "vectors", "conformance", "policies", "default.json"))
	p.expect("#status .valid", "2,000 receipts")
	if eval[int](p, `framesWithProgress`) == 0 {
		t.Error("the page drew no progress while it worked")
	}
	p.do(chromedp.Click(chromedp.CSS("#report ul + button:not([hidden])")))
	p.expect("#report button", "1,900 left")
	p.do(chromedp.Click(chromedp.CSS("#report li:last-child summary")))
	p.expect("#report details[open]", "Position 99 of example.org/conformance", "run_sql")
	p.do(chromedp.SendKeys(chromedp.CSS("input[type=search]"), "nobody"))
	p.expect("#report", "No receipt matches")
}

func testHostileContent(browser context.Context, t *testing.T) {
	name := `<img src=x>\u202e\u0007\u200b` + strings.Repeat("W", 200)
	forged := strings.Replace(string(read(t, example("valid.dbom.json"))), "gpt-4o", name, 1)
	p := openPage(browser, t, chromedp.EmulateViewport(360, 740))
	// This test drops the file where the others choose it.
	eval[bool](p, `{
		const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File([%s], 'forged.json'));
		document.body.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true}));
	}`, forged)
	p.choose(example("trust.json"))
	p.expect("#status .invalid", "Invalid")
	p.expect(".unverified", "Unverified content", "<img src=x>U+202EU+0007U+200B")
	if p.count("img") != 0 {
		t.Error("content became markup")
	}
	if width := eval[int](p, `document.documentElement.scrollWidth`); width > 360 {
		t.Errorf("the page is %d pixels wide on a screen of 360", width)
	}
}

func testSecondPolicy(browser context.Context, t *testing.T) {
	p := openPage(browser, t)
	p.choose(example("valid.dbom.json"), example("trust.json"))
	p.expect("#status .valid", "Valid")
	p.choose(write(t, "other.json", []byte(`{"dbom_trust":1}`)))
	p.expect("#status", "Keep one trust policy")
	if p.count("#report *") != 0 {
		t.Error("the earlier report is still shown")
	}
}

func testUnknownKeys(browser context.Context, t *testing.T) {
	p := openPage(browser, t)
	p.choose(example("bundle-complete.jsonl"), write(t, "other.json", []byte(`{"dbom_trust":1}`)))
	p.expect("#status .untrusted", "signed by unknown keys", "anyone could have written or changed")
}

func testWitnesses(browser context.Context, t *testing.T) {
	vector := func(name string) string { return testenv.Path("testdata", "vectors", "witnesses", name) }
	p := openPage(browser, t)
	p.choose(vector("dated.jsonl"), vector("quorum.json"))
	p.expect("#report", "Cosigned by", "a.example/witness, b.example/witness")
	p.do(chromedp.Click(chromedp.CSS("#report li:first-child summary")))
	p.expect("#report details[open]", "2026-03-01 10:00:20 UTC, on the word of witnesses")
}

func testContentSecurityPolicy(browser context.Context, t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the page reached a server")
	}))
	defer server.Close()
	p := openPage(browser, t)
	blockedBy := eval[string](p, `new Promise((resolve) => {
		document.addEventListener('securitypolicyviolation', (event) => resolve(event.effectiveDirective));
		fetch(%s, {mode: 'no-cors'}).catch(() => {}).then(() => setTimeout(resolve, 60000, 'nothing'));
	})`, server.URL)
	if blockedBy != "connect-src" {
		t.Errorf("a request was blocked by %s, want connect-src", blockedBy)
	}
}

func testWithoutEd25519(browser context.Context, t *testing.T) {
	p := openPage(browser, t, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
			Source: `crypto.subtle.importKey = () => Promise.reject(new DOMException('', 'NotSupportedError'))`,
		})
		return err
	}))
	p.expect("#status", "cannot check Ed25519")
	if p.count("#chooser[hidden]") != 1 {
		t.Error("files can still be chosen")
	}
}
