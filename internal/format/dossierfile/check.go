package dossierfile

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// pages has the digest of every page that Counterfoil has written, since any other could
// show what its proof does not say. scripts/generate adds to it. Never remove a line.
//
//go:embed pages.txt
var pages string

// IsKnownPage reports whether a verifier accepts the page with a digest.
func IsKnownPage(digest string) bool { return slices.Contains(strings.Fields(pages), digest) }

var standingNotChecked = verify.Reason{
	Code:   "standing-not-checked",
	Detail: "whether the decision still stands and what it rests on: these are the issuer's signed statement, which only a complete bundle can confirm",
}

// Check judges the page, the seal, the bundle and the values together. A valid result has
// the seal as its Receipt. The error is that of ctx.
func (f *File) Check(ctx context.Context, policy *trust.Policy) (verify.Result, error) {
	c := &check{Result: f.checkSeal(policy), runs: map[string]verify.Result{}}
	if f.Contents.Version != 1 || !IsKnownPage(f.page) {
		c.fail(verify.Untrusted, verify.Reason{
			Code: "unknown-page", Detail: "the page around the proof was edited, or is from a newer Counterfoil, so it may show what the proof does not say",
		})
	}
	bundle, err := verify.Bundle(ctx, bytes.NewReader(f.Bundle), policy, verify.BundleOptions{}, func(e verify.Entry) error {
		if r := e.InLog.Receipt; r != nil && r.Header().Kind == dbom.KindRun {
			c.runs[r.ID()] = e.InLog
		}
		return nil
	})
	if err != nil {
		return verify.Result{}, err
	}
	if bundle.Verdict == verify.Valid {
		c.checkContents(&f.Contents)
	} else {
		c.fail(bundle.Verdict, bundle.Reasons...)
	}
	if c.Verdict != verify.Valid {
		return verify.Result{Verdict: c.Verdict, ID: c.ID, Reasons: c.Reasons}, nil
	}
	c.NotChecked = []verify.Reason{standingNotChecked}
	return c.Result, nil
}

func (f *File) checkSeal(policy *trust.Policy) verify.Result {
	edited := verify.Result{Verdict: verify.Invalid, Reasons: []verify.Reason{{Code: "dossier-edited", Detail: "its proof was changed after it was signed"}}}
	seal, err := receipt.Parse(f.seal)
	if broken, ok := errors.AsType[*receipt.Error](err); ok {
		edited.Reasons = append(edited.Reasons, verify.Reason{Code: broken.Code, Detail: broken.Detail})
	}
	if err != nil || signedDigest(seal) != f.signed {
		return edited
	}
	var unlogged trust.Policy
	if policy != nil {
		unlogged = *policy
	}
	unlogged.RequireLog = false
	return verify.Receipt(f.seal, &unlogged)
}

// signedDigest returns "" for a receipt that is no seal.
func signedDigest(seal *receipt.Receipt) string {
	h := seal.Header()
	for _, item := range seal.Items() {
		if h.Kind == dbom.KindOutcome && h.Status == sealStatus && h.Size == 1 {
			return statement.ReadStep(item).Subject
		}
	}
	return ""
}

type check struct {
	verify.Result
	// runs are the valid ones of the bundle.
	runs map[string]verify.Result
}

func (c *check) fail(verdict verify.Verdict, reasons ...verify.Reason) {
	if c.Verdict != verify.Invalid {
		c.Verdict = verdict
	}
	c.Reasons = append(c.Reasons, reasons...)
}

func (c *check) checkContents(contents *Contents) {
	malformed := func(format string, value string) {
		c.fail(verify.Invalid, verify.Reason{Code: "malformed-dossier", Detail: fmt.Sprintf(format, value)})
	}
	for _, decision := range contents.Decisions {
		if !slices.Contains([]string{Stands, Accepted, Flagged, Replaced, Unknown}, decision.Standing) {
			malformed("%.40q is not a standing", decision.Standing)
		}
		ids := []string{decision.Receipt}
		for _, earlier := range decision.Earlier {
			ids = append(ids, earlier.Receipt, earlier.By)
		}
		for _, id := range ids {
			if c.runs[id].Receipt == nil {
				malformed("it speaks of the run %.80q, which its bundle lacks", id)
			}
		}
	}
	for _, value := range contents.Values {
		if opened := verify.Opening(value.Opening(), c.runs[value.Receipt]); opened.Verdict != verify.Valid {
			c.fail(opened.Verdict, opened.Reasons...)
		}
	}
}
