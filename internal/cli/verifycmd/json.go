package verifycmd

import (
	"bufio"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/recompute"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// jsonLine is specified in docs/reference/verify.md.
type jsonLine struct {
	ID         string         `json:"id"`
	Verdict    verify.Verdict `json:"verdict"`
	Reasons    []string       `json:"reasons"`
	Details    []string       `json:"details,omitempty"`
	NotChecked []string       `json:"not_checked"`
	Notes      []string       `json:"notes,omitempty"`
	Subject    string         `json:"subject"`
	File       string         `json:"file"`
	Line       int            `json:"line,omitzero"`
	Kind       string         `json:"kind,omitzero"`
	Agent      string         `json:"agent,omitzero"`
	Signers    []string       `json:"signers,omitempty"`
	Attested   *attestation   `json:"attested,omitzero"`
	Items      *jsonItems     `json:"items,omitzero"`
	Log        *jsonLog       `json:"log,omitzero"`
	ExistedBy  time.Time      `json:"existed_by,omitzero"`
	DatedBy    []string       `json:"dated_by,omitempty"`
	Later      []jsonNotice   `json:"later,omitempty"`
	Opened     []jsonOpened   `json:"opened,omitempty"`

	Campaign *recompute.Report `json:"campaign,omitzero"`
}

type jsonItems struct {
	Shown int `json:"shown"`
	Size  int `json:"size"`
}

type jsonLog struct {
	Origin   string `json:"origin"`
	Size     int64  `json:"size"`
	Position int64  `json:"position"`
}

type jsonNotice struct {
	Code  string `json:"code"`
	By    string `json:"by"`
	State string `json:"state,omitzero"`
}

type jsonOpened struct {
	Item   int    `json:"item"`
	Member string `json:"member"`
}

// A jsonReport has one line for each receipt. A bundle or an opening gets a
// line of its own only if it fails, so that on success lines and receipts match.
// Under --recompute, each campaign has one too.
type jsonReport struct {
	out *bufio.Writer
}

func (j *jsonReport) add(o *outcome) error {
	if o.subject != ofReceipt && o.subject != ofCampaign && o.Verdict == verify.Valid {
		return nil
	}
	line := jsonLine{
		ID: o.ID, Verdict: o.Verdict, Reasons: codes(o.Reasons), NotChecked: codes(o.NotChecked), Notes: codes(o.Notes),
		Subject: o.subject, File: o.file, Line: o.line, Campaign: o.recomputed,
	}
	for _, reason := range o.Reasons {
		line.Details = append(line.Details, reason.Detail)
	}
	for _, notice := range o.later {
		line.Later = append(line.Later, jsonNotice(notice))
	}
	if o.Verdict == verify.Valid && o.subject == ofReceipt {
		line.Kind, line.Agent, line.Signers, line.Items = o.gist.Kind, o.gist.Agent, o.Signers, &jsonItems{o.gist.Shown, o.gist.Size}
		line.Attested, line.ExistedBy, line.DatedBy = o.gist.Attested, o.ExistedBy.Time, o.ExistedBy.By
		if o.bundle != nil {
			line.Log = &jsonLog{o.bundle.Checkpoint.Origin, o.bundle.Checkpoint.Size, o.position}
		}
		for _, opened := range o.opened {
			line.Opened = append(line.Opened, jsonOpened{opened.Item, opened.Member})
		}
	}
	data, err := json.Marshal(&line, jsontext.AllowInvalidUTF8(true)) // file names can be anything
	if err != nil {
		return err
	}
	_, _ = j.out.WriteString(printable(string(data)))
	return j.out.WriteByte('\n')
}

func (*jsonReport) finish(bool) {}

func codes(reasons []verify.Reason) []string {
	list := make([]string, len(reasons))
	for i, reason := range reasons {
		list[i] = reason.Code
	}
	return list
}

// printable escapes whatever could steer a terminal or reorder a line. The
// escapes are JSON's, so JSON keeps its meaning.
func printable(text string) string {
	plain := strings.IndexFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if plain < 0 {
		return text
	}
	out := []byte(text[:plain])
	for _, r := range text[plain:] {
		if unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r) { // joiners are part of Persian and of emoji
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}
