package console

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/integrations/verifier"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/transfer"
)

const (
	csvType = "text/csv; charset=utf-8"
	// longWork bounds a download or a recall, which can take in the whole ledger.
	longWork = 2 * time.Hour
)

func attach(w http.ResponseWriter, name, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
}

func download(w http.ResponseWriter, name, contentType string, data []byte) {
	attach(w, name, contentType)
	_, _ = w.Write(data)
}

// stream sends a file as it is made. If that fails it breaks the connection, so that the
// browser does not take a part for the whole.
func (c *Console) stream(w http.ResponseWriter, name, contentType string, write func(io.Writer) error) (*page, error) {
	attach(w, name, contentType)
	if err := write(w); err != nil {
		c.log.Warn("a download was cut short", "file", name, "error", err)
		panic(http.ErrAbortHandler)
	}
	return nil, nil
}

func (c *Console) downloadReceipt(w http.ResponseWriter, r *http.Request) (*page, error) {
	id, data, err := c.read.Bytes(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	download(w, hashid.Short(id)+".dbom.json", "application/json", data)
	return nil, nil
}

// listed returns the positions of all the receipts in the list that a request describes.
func (c *Console) listed(r *http.Request) ([]int64, error) {
	filter, err := filterOf(r.Form)
	if err != nil {
		return nil, err
	}
	if err := c.countAll(r.Context()); err != nil {
		return nil, err
	}
	seqs, _, err := c.browse.Positions(r.Context(), filter, browse.Paging{Sort: r.Form.Get("sort"), Limit: browse.Everything})
	return seqs, err
}

func (c *Console) eachRow(ctx context.Context, seqs []int64, visit func(browse.Row) error) error {
	for batch := range slices.Chunk(seqs, 256) {
		rows, err := c.browse.Rows(ctx, batch)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	return nil
}

func sheetTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (c *Console) exportReceipts(w http.ResponseWriter, r *http.Request) (*page, error) {
	seqs, err := c.listed(r)
	if err != nil {
		return nil, err
	}
	return c.stream(w, "receipts.csv", csvType, func(w io.Writer) error {
		const heading = "receipt,kind,label,agent,started,state,standing,quarantined,irreversible_tools,other_tools,assets,gaps,trace\n"
		if _, err := io.WriteString(w, query.ByteOrderMark+heading); err != nil {
			return err
		}
		sheet := csv.NewWriter(w)
		err := c.eachRow(r.Context(), seqs, func(row browse.Row) error {
			cells := []string{
				row.ID, row.Kind, row.Label, row.Agent, sheetTime(row.Started), string(row.State), row.Standing, strconv.FormatBool(row.Quarantined),
				strings.Join(row.Irreversible, " "), strings.Join(row.Tools, " "), strings.Join(row.Assets, " "), strings.Join(row.Gaps, " "), row.TraceID,
			}
			query.Inert(cells)
			return sheet.Write(cells)
		})
		sheet.Flush()
		return errors.Join(err, sheet.Error())
	})
}

func (c *Console) sendSheet(w http.ResponseWriter, name string, rows [][]string) (*page, error) {
	return c.stream(w, name, csvType, func(w io.Writer) error { return query.WriteSheet(w, rows) })
}

func (c *Console) exportCampaigns(w http.ResponseWriter, r *http.Request) (*page, error) {
	filter, err := campaignFilterOf(r.Form)
	if err != nil {
		return nil, err
	}
	found, err := c.browse.Campaigns(r.Context(), filter, browse.Paging{Sort: r.Form.Get("sort"), Limit: browse.Everything}, wholeAnswer)
	if err != nil {
		return nil, err
	}
	if found.Counting {
		return nil, errStillCounting
	}
	rows := [][]string{{"campaign", "cause", "change", "occurred", "state", "stale", "at_risk", "unknown", "more_unknown", "superseded", "quarantined"}}
	for _, each := range found.Campaigns {
		n := each.Counts
		rows = append(rows, []string{
			each.ID, campaignTitle(each.Summary), changed(each.Summary), sheetTime(each.OccurredAt()), campaignState(each.Summary).Label,
			strconv.Itoa(n.Stale), strconv.Itoa(n.AtRisk), strconv.Itoa(n.Unknown), strconv.FormatBool(n.MoreUnknown), strconv.Itoa(n.Superseded), strconv.Itoa(each.Quarantined),
		})
	}
	return c.sendSheet(w, "campaigns.csv", rows)
}

func (c *Console) exportInventory(w http.ResponseWriter, r *http.Request) (*page, error) {
	if err := c.countAll(r.Context()); err != nil {
		return nil, err
	}
	view, err := c.inventoryOf(r, browse.Paging{Sort: r.Form.Get("sort"), Limit: browse.Everything})
	if err != nil {
		return nil, err
	}
	rows := [][]string{{"kind", "name", "platform", "decisions", "quarantined", "opaque", "first", "last"}}
	for _, use := range view.Uses {
		rows = append(rows, []string{
			use.Kind, use.Short(), platform(use.Name.Name), strconv.Itoa(use.Count), strconv.Itoa(use.Quarantined), strconv.Itoa(use.Opaque), sheetTime(use.First), sheetTime(use.Last),
		})
	}
	return c.sendSheet(w, view.Kind+"s.csv", rows)
}

// workList makes the handler that sends some findings as the command line writes them.
func (c *Console) workList(findings func(*http.Request) (iter.Seq[impact.Finding], error)) handler {
	return func(w http.ResponseWriter, r *http.Request) (*page, error) {
		all, err := findings(r)
		if err != nil {
			return nil, err
		}
		return c.stream(w, "work-list.csv", csvType, func(w io.Writer) error { return query.WriteWorkList(w, all) })
	}
}

func (c *Console) campaignFindings(r *http.Request) (iter.Seq[impact.Finding], error) {
	return c.wholeFindings(r.Context(), r.PathValue("id"), r.Form, termsOf(r.Form, wholeAnswer))
}

func (c *Console) whatIfFindings(r *http.Request) (iter.Seq[impact.Finding], error) {
	a, counting, err := c.browse.WhatIf(r.Context(), questionOf(r.Form), termsOf(r.Form, wholeAnswer))
	if err != nil {
		return nil, err
	}
	return allOf(a, counting, r.Form)
}

func (c *Console) previewFindings(r *http.Request) (iter.Seq[impact.Finding], error) {
	request, err := c.resolveRecall(r.Context(), r.Form)
	if err != nil {
		return nil, err
	}
	a, counting, err := c.browse.DryRun(r.Context(), request, termsOf(r.Form, wholeAnswer))
	if err != nil {
		return nil, err
	}
	return allOf(a, counting, r.Form)
}

// bundleOf makes the handler that sends an auditor the receipts with some ids, and those
// that bear on them. With no way to choose, it sends the whole log.
func (c *Console) bundleOf(choose func(*http.Request) ([]string, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) (_ *page, err error) {
		var selection transfer.Selection
		errNone := &problem{http.StatusNotFound, "There is no receipt to put in a bundle. Widen the list, and try again."}
		if choose != nil {
			if selection.IDs, err = choose(r); err != nil {
				return nil, err
			}
			if len(selection.IDs) == 0 {
				return nil, errNone
			}
		}
		policy, err := c.read.Files.ReadPolicy()
		if err != nil {
			return nil, err
		}
		export, err := transfer.NewExport(r.Context(), c.read.Ledger, selection, true)
		if errors.Is(err, ledger.ErrEmpty) {
			return nil, errNone
		}
		if err != nil {
			return nil, err
		}
		return c.stream(w, "bundle.jsonl", "application/jsonl", func(w io.Writer) error { return export.WriteBundle(r.Context(), w, policy, func(int) {}) })
	}
}

func oneID(r *http.Request) ([]string, error) { return []string{r.PathValue("id")}, nil }

func (c *Console) listedIDs(r *http.Request) (ids []string, err error) {
	seqs, err := c.listed(r)
	if err != nil {
		return nil, err
	}
	err = c.eachRow(r.Context(), seqs, func(row browse.Row) error {
		ids = append(ids, row.ID)
		return nil
	})
	return ids, err
}

func (c *Console) campaignIDs(r *http.Request) ([]string, error) {
	campaign, err := c.read.Campaign(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	findings, err := c.campaignFindings(r)
	if err != nil {
		return nil, err
	}
	ids := []string{campaign.Receipt}
	for f := range findings {
		ids = append(ids, f.Receipt)
	}
	return ids, nil
}

// verifierPolicy lets the verifier run its own scripts and styles, known by their hashes, and reach nothing.
var verifierPolicy = sync.OnceValue(func() string {
	policy := "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	for _, element := range []string{"script", "style"} {
		policy += "; " + element + "-src"
		for _, match := range regexp.MustCompile(`(?ms)^<`+element+`[^>]*>(.*?)</`+element+`>`).FindAllStringSubmatch(verifier.Page(), -1) {
			digest := sha256.Sum256([]byte(match[1]))
			policy += " 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
		}
	}
	return policy
})

func serveVerifier(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Security-Policy", verifierPolicy())
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, verifier.Page())
}
