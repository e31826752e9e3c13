package cli

import (
	"bytes"
	"context"
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

// printWorkList writes a campaign's findings for a spreadsheet, those about runs that
// called an irreversible tool first.
func printWorkList(ctx context.Context, e *env, service *query.Service, c *impact.Campaign, all bool) error {
	var irreversible, others [][]string
	err := service.EachFinding(ctx, c, all, func(f impact.Finding) error {
		switch {
		case f.State == materiality.Unaffected:
		case f.Irreversible != nil && f.State != materiality.Superseded:
			irreversible = append(irreversible, workListRow(f))
		default:
			others = append(others, workListRow(f))
		}
		return nil
	})
	if err != nil {
		return err
	}
	heading := []string{"receipt", "label", "state", "irreversible_tools", "quarantined", "agent", "started", "reason", "meaning", "chain", "accepted_in"}
	var sheet bytes.Buffer
	if err := csv.NewWriter(&sheet).WriteAll(slices.Concat([][]string{heading}, irreversible, others)); err != nil {
		return err
	}
	var mark []byte
	if bytes.ContainsFunc(sheet.Bytes(), func(r rune) bool { return r > unicode.MaxASCII }) {
		mark = []byte("\ufeff") // Without it, Excel reads the file in the system's code page.
	}
	_, err = e.stdout.Write(append(mark, sheet.Bytes()...))
	return err
}

func workListRow(f impact.Finding) []string {
	row := []string{
		f.Receipt, f.Label, string(f.State), strings.Join(f.Irreversible, " "), strconv.FormatBool(f.Quarantined), f.Agent,
		f.Started.UTC().Format(time.RFC3339), string(f.Reason), f.Reason.Meaning(), strings.Join(f.Chain, " "), f.AcceptedIn,
	}
	for i := range row {
		row[i] = inert(row[i])
	}
	return row
}

// formulaStart also matches after a semicolon, at which some locales start a new cell.
var formulaStart = regexp.MustCompile(`(^|;)([\p{Z}\p{Cf}"]*[-=+@－＝＋＠])`)

// inert keeps a spreadsheet from taking text for a formula, and a terminal from being steered.
func inert(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
	return formulaStart.ReplaceAllString(text, "$1'$2")
}
