package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Receipt is all that is known of one, of any kind. If its row is damaged, it
// has little but its id and the Verification that says so.
type Receipt struct {
	Summary
	Issuer      string    `json:"issuer"`
	Service     string    `json:"service,omitempty"`
	Environment string    `json:"environment,omitempty"`
	Recorded    time.Time `json:"recorded"`
	// Members are those of the header that only its kind has: strings as they
	// are, and other values as JSON.
	Members      map[string]string `json:"members,omitempty"`
	Verification Verification      `json:"verification"`
	Contents
	// Tallies count all the items of a receipt that is not a run.
	Tallies []Tally `json:"-"`
	// Publication is as far as DataHub could tell at once.
	Publication Publication `json:"publication"`
	// Findings are the worst DefaultLimit. [Service.FindingsAbout] has the rest.
	Findings     []impact.Finding `json:"findings"`
	MoreFindings bool             `json:"more_findings"`
	// Successors are what amends or supersedes it.
	Successors []Successor    `json:"successors"`
	Changes    status.Changes `json:"changes"`
}

// A Successor is a later receipt that stands in another's place.
type Successor struct {
	// Relation is "amends" or "supersedes".
	Relation string `json:"relation"`
	Receipt  string `json:"receipt,omitempty"`
	// Outcome is the receipt that put it there, under Plan.
	Outcome string `json:"outcome,omitempty"`
	Plan    string `json:"plan,omitempty"`
}

// Bytes returns a receipt's whole id and its canonical JSON. The id that is given
// may be shortened, as everywhere.
func (s *Service) Bytes(ctx context.Context, id string) (wholeID string, data []byte, err error) {
	record, err := s.Ledger.Find(ctx, id)
	if err != nil {
		return "", nil, err
	}
	r, err := record.Parse()
	if err != nil {
		return "", nil, err
	}
	return record.ID, r.Bytes(), nil
}

// Receipt describes one receipt, and verifies it afresh.
func (s *Service) Receipt(ctx context.Context, id string) (*Receipt, error) {
	record, err := s.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	d := &Receipt{Recorded: record.Recorded, Findings: []impact.Finding{}, Successors: []Successor{}}
	d.ID, d.Position = record.ID, record.Seq
	verification, r, err := s.verify(ctx, record)
	if err != nil {
		return nil, err
	}
	d.Verification = *verification
	if r == nil {
		d.Publication.State = PublicationUnconfirmed
		return d, nil
	}
	header := r.Header()
	d.Summary = summaryOf(record, gjson.GetBytes(record.Body, "header"))
	if d.Label, err = s.Label(ctx, record.ID); err != nil {
		return nil, err
	}
	d.Contents = contentsOf(r, 0, maxItems)
	d.Tallies = talliesOf(r)
	d.Issuer = header.Issuer
	d.Service = header.Service
	d.Environment = header.Environment
	d.Members = readable(header.Extra)
	if d.Changes, err = s.SeenChanges(ctx); err != nil {
		return nil, err
	}
	if header.Kind == dbom.KindRun {
		standing, err := s.standing(ctx, record)
		if err != nil {
			return nil, err
		}
		d.State, d.Quarantined, d.MoreFindings = standing.State, standing.Quarantined, len(standing.Findings) > DefaultLimit
		d.Standing = StandingOf(standing)
		d.Findings = append(d.Findings, standing.Findings[:min(len(standing.Findings), DefaultLimit)]...)
	}
	if err := s.addSuccessors(ctx, d); err != nil {
		return nil, err
	}
	d.Publication, err = s.publication(ctx, record, quickReadBack)
	return d, err
}

func readable(members map[string][]byte) map[string]string {
	if len(members) == 0 {
		return nil
	}
	texts := make(map[string]string, len(members))
	for name, member := range members {
		texts[name] = string(member)
		if strictjson.Value(member).IsString() {
			texts[name] = strictjson.Value(member).Text()
		}
	}
	return texts
}

func (s *Service) addSuccessors(ctx context.Context, d *Receipt) error {
	replacedBy, err := s.Ledger.ReplacedBy(ctx, d.ID)
	if err != nil {
		return err
	}
	ids := replacedBy[d.ID][:min(len(replacedBy[d.ID]), DefaultLimit)]
	records, err := s.Ledger.Get(ctx, ids...)
	if err != nil {
		return err
	}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return records[id] == nil }) {
		header := gjson.GetBytes(records[id].Body, "header")
		if header.Get("kind").Str != dbom.KindOutcome {
			d.AmendedBy = append(d.AmendedBy, id)
			d.Successors = append(d.Successors, Successor{Relation: "amends", Receipt: id})
			continue
		}
		successor := Successor{"supersedes", header.Get("successor").Str, id, header.Get("plan").Str}
		d.Successor, d.Successors = cmp.Or(d.Successor, successor.Receipt), append(d.Successors, successor)
	}
	return nil
}

// standing is empty for a receipt that is not a run.
func (s *Service) standing(ctx context.Context, record *ledger.Record) (*impact.Standing, error) {
	standings, err := impact.Standings(ctx, s.Ledger, []*ledger.Record{record})
	return cmp.Or(standings[record.ID], new(impact.Standing)), err
}

// SeenChanges says how far changes have been seen, which every status begins with.
func (s *Service) SeenChanges(ctx context.Context) (status.Changes, error) {
	const noTrace = "00000000000000000000000000000000"
	answer, err := status.Look(ctx, s.Ledger, nil, status.Query{Trace: noTrace})
	if err != nil {
		return status.Changes{}, err
	}
	return answer.Changes, nil
}

// Status says whether a run is sealed, and whether it still stands.
func (s *Service) Status(ctx context.Context, q status.Query) (_ *status.Answer, err error) {
	key := s.LabelKey()
	if q.Ref != "" {
		if key, err = s.Files.ReadCommitmentKey(); err != nil {
			return nil, err
		}
	}
	return status.Look(ctx, s.Ledger, key, q)
}

// A Standing is what real changes mean for one receipt, with a page of the
// findings, the worst first. One that no receipt seals yet has no SealedIn.
type Standing struct {
	Receipt     string           `json:"receipt"`
	State       string           `json:"state,omitempty"`
	Quarantined bool             `json:"quarantined"`
	Findings    []impact.Finding `json:"findings"`
	Changes     status.Changes   `json:"changes"`
	Page
}

// FindingsAbout returns a page of the findings about one receipt.
func (s *Service) FindingsAbout(ctx context.Context, id string, paging Paging) (*Standing, error) {
	var from int64
	limit, err := paging.open(&from)
	if err != nil || from < 0 {
		return nil, cmp.Or(err, errCursor)
	}
	record, err := s.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	changes, err := s.SeenChanges(ctx)
	if err != nil {
		return nil, err
	}
	standing, err := s.standing(ctx, record)
	if err != nil {
		return nil, err
	}
	rest := standing.Findings[min(from, int64(len(standing.Findings))):]
	found := &Standing{record.ID, string(standing.State), standing.Quarantined, append([]impact.Finding{}, rest[:min(len(rest), limit)]...), changes, Page{ScanComplete: true}}
	if len(rest) > limit {
		found.continueAt(from + int64(limit))
	}
	return found, nil
}
