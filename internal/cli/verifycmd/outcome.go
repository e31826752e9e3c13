package verifycmd

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/recompute"
	"github.com/counterfoil-dev/counterfoil/internal/format/dossierfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/glassbox"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// What an outcome is about.
const (
	ofReceipt    = "receipt"
	ofBundle     = "bundle"
	ofOpening    = "opening"
	ofCheckpoint = "checkpoint"
)

// An outcome is a final verdict, ready to report.
type outcome struct {
	verify.Result
	subject string
	file    string
	line    int

	// gist is set for a valid receipt, and document for the first few intact ones.
	gist     gist
	document *dbom.Document
	// recomputed is set for a campaign.
	recomputed *recompute.Report

	// bundle is the subject, or what vouches for the receipt at position.
	bundle   *verify.BundleResult
	position int64
	demands  verify.BundleOptions
	later    []verify.Notice
	opened   []*receipt.Opening
	dossier  *dossierfile.Contents
}

// A gist is what is reported of every valid receipt, however many there are.
type gist struct {
	Kind, Agent string
	Shown, Size int
	// Headline is set for every kind but a run, which its agent sums up.
	Headline string
	// Attested is set for an approval that a server signed for someone.
	Attested *attestation
}

type attestation struct {
	Approver string `json:"approver"`
	SignIn   string `json:"sign_in"`
}

func gistOf(r *receipt.Receipt) gist {
	if r == nil {
		return gist{}
	}
	h := r.Header()
	g := gist{Kind: h.Kind, Agent: h.Agent, Shown: r.Shown(), Size: h.Size}
	if h.Kind != dbom.KindRun {
		g.Headline = headline(&h)
	}
	if a := statement.ReadApproval(h); a.IsAttested() {
		g.Attested = &attestation{a.Approver, a.Attested}
	}
	return g
}

func documentOf(r *receipt.Receipt) *dbom.Document {
	if r == nil {
		return nil
	}
	doc := &dbom.Document{Header: r.Header()}
	for _, item := range r.Items() {
		doc.Items = append(doc.Items, item)
	}
	return doc
}

type reporter interface {
	add(*outcome) error
	finish(unreadable bool)
}

// An opening holds the most telling result so far, since the input may have
// several copies of its receipt with different items withheld.
type opening struct {
	*receipt.Opening
	file   string
	result verify.Result
}

// A piece is what should be one receipt, outside any bundle.
type piece struct {
	file     string
	line     int
	data     []byte
	describe bool
}

var notABundle = verify.Reason{Code: "not-a-bundle", Detail: "--complete, --recompute and --since need a bundle, and this receipt is not in one"}

// judge runs concurrently.
func (r *run) judge(p piece) *outcome {
	o := &outcome{subject: ofReceipt, file: p.file, line: p.line}
	if p.describe { // It is one of the first few.
		o.Result = verify.Receipt(p.data, r.policy)
	} else {
		o.Result = r.bulk.Receipt(p.data)
	}
	o.gist = gistOf(o.Receipt)
	if o.Verdict != verify.Invalid {
		if r.glassbox != nil {
			o.Reasons = []verify.Reason{{Code: "wrong-policy", Detail: "a GlassBox trust policy accepts only GlassBox receipts"}}
		}
		if p.describe {
			intact, _ := receipt.Parse(p.data) // It is not invalid, so it parses.
			o.document = documentOf(intact)
		}
	} else if o.Reasons[0].Code != "too-large" {
		r.judgeGlassBox(p.data, o)
	}
	if (r.demands.Complete || r.demands.Since != nil) && o.Verdict != verify.Invalid {
		o.Result = verify.Result{Verdict: verify.Untrusted, ID: o.ID, Reasons: append(o.Reasons, notABundle)}
	}
	return o
}

func (r *run) judgeGlassBox(data []byte, o *outcome) {
	foreign := glassbox.Recognize(data)
	if foreign == nil {
		return
	}
	o.Result = foreign.Verify(r.glassbox, r.now)
	if o.Verdict != verify.Invalid {
		o.document = foreign.Summary()
		o.gist = gist{Kind: dbom.KindRun, Agent: o.document.Header.Agent, Shown: o.document.Header.Size, Size: o.document.Header.Size}
	}
}

func (r *run) emit(o *outcome) error {
	r.undecided = r.undecided || o.Verdict == undecided
	r.notValid = r.notValid || o.Verdict != verify.Valid && o.Verdict != undecided
	for _, wanted := range r.openings {
		if o.subject != ofReceipt || o.Verdict != verify.Valid || wanted.Receipt != o.ID {
			continue
		}
		result := verify.Opening(wanted.Opening, o.Result)
		if result.Verdict == verify.Valid {
			o.opened = append(o.opened, wanted.Opening)
		}
		if wanted.result.Verdict == verify.Untrusted {
			wanted.result = result
		}
	}
	return r.report.add(o)
}

func (r *run) isOpened(id string) bool {
	return slices.ContainsFunc(r.openings, func(o *opening) bool { return o.Receipt == id })
}
