package query

import (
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
// irreversible tool first. It goes through them several times, and holds none.
func WriteWorkList(w io.Writer, findings iter.Seq[impact.Finding]) error {
	return writeRows(w, func(yield func([]string) bool) {
		if !yield([]string{"receipt", "label", "state", "irreversible_tools", "quarantined", "agent", "started", "reason", "meaning", "chain", "accepted_in"}) {
			return
		}
		for _, wanted := range []bool{true, false} {
			for f := range findings {
				irreversible := f.Irreversible != nil && f.State != materiality.Superseded
				if f.State != materiality.Unaffected && irreversible == wanted && !yield(workListRow(f)) {
					return
				}
			}
		}
	})
}

func workListRow(f impact.Finding) []string {
	return []string{
		f.Receipt, f.Label, string(f.State), strings.Join(f.Irreversible, " "), strconv.FormatBool(f.Quarantined), f.Agent,
		f.Started.UTC().Format(time.RFC3339), string(f.Reason), f.Reason.Meaning(), strings.Join(f.Chain, " "), f.AcceptedIn,
	}
}

// WriteSheet writes rows as CSV, and makes them [Inert].
func WriteSheet(w io.Writer, rows [][]string) error { return writeRows(w, slices.Values(rows)) }

func writeRows(w io.Writer, rows iter.Seq[[]string]) error {
	if needsMark(rows) {
		if _, err := io.WriteString(w, ByteOrderMark); err != nil {
			return err
		}
	}
	sheet := csv.NewWriter(w)
	for row := range rows {
		Inert(row)
		if err := sheet.Write(row); err != nil {
			return err
		}
	}
	sheet.Flush()
	return sheet.Error()
}

// needsMark reports whether some rows are not ASCII once they are inert.
func needsMark(rows iter.Seq[[]string]) bool {
	for row := range rows {
		for _, cell := range row {
			if strings.ContainsFunc(cell, func(r rune) bool { return r > unicode.MaxASCII && !steers(r) }) {
				return true
			}
		}
	}
	return false
}

func steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// formulaStart also matches after a semicolon, at which some locales start a new cell.
var formulaStart = lazy.Regexp(`(^|;)([\p{Z}\p{Cf}"]*[-=+@－＝＋＠])`)

// Inert changes cells so that a spreadsheet takes none for a formula, and none steers a terminal.
func Inert(cells []string) {
	for i, text := range cells {
		text = strings.Map(func(r rune) rune {
			if steers(r) {
				return ' '
			}
			return r
		}, text)
		cells[i] = formulaStart.ReplaceAllString(text, "$1'$2")
	}
}
