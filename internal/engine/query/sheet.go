package query

import (
	"bytes"
	"encoding/csv"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

// ByteOrderMark starts a sheet that may not be ASCII. Without it, Excel reads the file in
// the system's code page.
const ByteOrderMark = "\ufeff"

// WriteWorkList writes findings for a spreadsheet, those about runs that called an
// irreversible tool first.
func WriteWorkList(w io.Writer, findings iter.Seq[impact.Finding]) error {
	var irreversible, others [][]string
	for f := range findings {
		switch {
		case f.State == materiality.Unaffected:
		case f.Irreversible != nil && f.State != materiality.Superseded:
			irreversible = append(irreversible, workListRow(f))
		default:
			others = append(others, workListRow(f))
		}
	}
	heading := []string{"receipt", "label", "state", "irreversible_tools", "quarantined", "agent", "started", "reason", "meaning", "chain", "accepted_in"}
	return WriteSheet(w, slices.Concat([][]string{heading}, irreversible, others))
}

func workListRow(f impact.Finding) []string {
	return []string{
		f.Receipt, f.Label, string(f.State), strings.Join(f.Irreversible, " "), strconv.FormatBool(f.Quarantined), f.Agent,
		f.Started.UTC().Format(time.RFC3339), string(f.Reason), f.Reason.Meaning(), strings.Join(f.Chain, " "), f.AcceptedIn,
	}
}

// WriteSheet writes rows as CSV, and makes them [Inert].
func WriteSheet(w io.Writer, rows [][]string) error {
	for _, row := range rows {
		Inert(row)
	}
	var sheet bytes.Buffer
	if err := csv.NewWriter(&sheet).WriteAll(rows); err != nil {
		return err
	}
	var mark []byte
	if bytes.ContainsFunc(sheet.Bytes(), func(r rune) bool { return r > unicode.MaxASCII }) {
		mark = []byte(ByteOrderMark)
	}
	_, err := w.Write(append(mark, sheet.Bytes()...))
	return err
}

// formulaStart also matches after a semicolon, at which some locales start a new cell.
var formulaStart = lazy.Regexp(`(^|;)([\p{Z}\p{Cf}"]*[-=+@－＝＋＠])`)

// Inert changes cells so that a spreadsheet takes none for a formula, and none steers a terminal.
func Inert(cells []string) {
	for i, text := range cells {
		text = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
				return ' '
			}
			return r
		}, text)
		cells[i] = formulaStart.ReplaceAllString(text, "$1'$2")
	}
}
