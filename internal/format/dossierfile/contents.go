// Package dossierfile writes, reads and checks a dossier: an HTML page that draws a decision
// from the proof inside it. docs/reference/dossier.md specifies the file.
package dossierfile

import (
	"encoding/hex"
	"time"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Contents is what the issuer states beside the receipts.
type Contents struct {
	Version int `json:"dbom_dossier"`
	// Ref is the application's key, if the decisions were chosen by it.
	Ref       string     `json:"ref,omitempty"`
	Decisions []Decision `json:"decisions"`
	// SeenUntil is the time up to which changes to data have been assessed, if any have.
	SeenUntil time.Time `json:"seen_until,omitzero"`
	Values    []Value   `json:"values"`
}

// How a decision stands.
const (
	Stands   = "stands"
	Accepted = "accepted"
	Flagged  = "flagged"
	Replaced = "replaced"
	Unknown  = "unknown"
)

// A Decision is a run that the dossier is about.
type Decision struct {
	Receipt  string `json:"receipt"`
	Standing string `json:"standing"`
	// Reasons explain a standing in the issuer's words.
	Reasons []string `json:"reasons,omitempty"`
	// Verdicts are what gates said to it.
	Verdicts []string `json:"verdicts,omitempty"`
	// Earlier are the runs that it rests on, the oldest first.
	Earlier []Earlier `json:"earlier,omitempty"`
	// EarlierLeftOut is set if it may rest on more: other people's runs, or too many.
	EarlierLeftOut bool `json:"earlier_left_out,omitzero"`
}

// An Earlier run is one that a decision rests on.
type Earlier struct {
	Receipt string `json:"receipt"`
	// Link says how the run By rests on it. That is the decision or another earlier run.
	Link string `json:"link"`
	By   string `json:"by"`
}

// A Value is an opening. It has Text where it can, so that a search of the file finds
// what the page shows.
type Value struct {
	Receipt string `json:"receipt"`
	Item    int    `json:"item"`
	Member  string `json:"member"`
	Nonce   string `json:"nonce"`
	Text    string `json:"text,omitempty"`
	Bytes   []byte `json:"bytes,omitempty"`
}

// ValueOf returns an opening as a dossier holds it.
func ValueOf(o *receipt.Opening) Value {
	v := Value{Receipt: o.Receipt, Item: o.Item, Member: o.Member, Nonce: hex.EncodeToString(o.Nonce[:])}
	if utf8.Valid(o.Value) {
		v.Text = string(o.Value)
	} else {
		v.Bytes = o.Value
	}
	return v
}

// Opening is the inverse of [ValueOf]. A malformed nonce gives one that opens nothing.
func (v Value) Opening() *receipt.Opening {
	o := &receipt.Opening{Receipt: v.Receipt, Item: v.Item, Member: v.Member, Value: append([]byte(v.Text), v.Bytes...)}
	strictjson.DecodeHex(o.Nonce[:], v.Nonce)
	return o
}
