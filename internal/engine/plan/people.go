package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// RecordNames notes the other names that an identity provider gave for a person.
func RecordNames(tx db.Session, name string, aliases []string) error {
	var rows []any
	for _, alias := range aliases {
		rows = append(rows, name, alias)
	}
	return tx.Insert(`INSERT INTO known_names (name, alias) VALUES (*) ON CONFLICT DO NOTHING`, rows)
}

// A directory tells which names belong to one person. In doubt it takes two for one,
// which can only call for another approver.
type directory struct {
	// configured names all stand for each other.
	configured map[string][]string
	// signedIn aliases are found only from the name. People can edit some of their own
	// claims, and must not be able to make two others one.
	signedIn map[string][]string
}

func (s *Service) directory(ctx context.Context) (*directory, error) {
	d := &directory{configured: s.Aliases, signedIn: map[string][]string{}}
	var name, alias string
	err := s.Ledger.Read(ctx).Each(`SELECT name, alias FROM known_names`, nil,
		func() error { d.signedIn[name] = append(d.signedIn[name], alias); return nil }, &name, &alias)
	return d, err
}

// same reports whether two people, each given by some of their names, are one.
func (d *directory) same(a, b []string) bool { return overlap(d.expand(a), d.expand(b)) }

func (d *directory) expand(names []string) []string {
	known := d.withConfigured(names)
	all := slices.Clone(known)
	for name, aliases := range d.signedIn {
		if overlap(known, []string{name}) {
			all = append(all, aliases...)
		}
	}
	return d.withConfigured(all)
}

func (d *directory) withConfigured(names []string) []string {
	all := slices.Clone(names)
	for name, aliases := range d.configured {
		group := append([]string{name}, aliases...)
		if overlap(names, group) {
			all = append(all, group...)
		}
	}
	return all
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(one string) bool {
		return slices.ContainsFunc(b, func(other string) bool { return alike(one, other) })
	})
}

// alike takes pat for pat@acme.test and for ACME\pat. Addresses in two domains differ.
func alike(a, b string) bool {
	userA, domainA := splitName(a)
	userB, domainB := splitName(b)
	if userA == "" {
		return strings.TrimSpace(a) != "" && statement.SamePerson(a, b)
	}
	return statement.SamePerson(userA, userB) && (domainA == "" || domainB == "" || statement.SamePerson(domainA, domainB))
}

// splitName leaves out a Windows domain, the @ of a handle, and the tag in pat+ci@acme.test.
func splitName(name string) (user, domain string) {
	name = strings.TrimSpace(name[strings.LastIndexByte(name, '\\')+1:])
	user, domain, isAddress := strings.Cut(strings.TrimPrefix(name, "@"), "@")
	if untagged, _, _ := strings.Cut(user, "+"); isAddress && untagged != "" {
		user = untagged
	}
	return user, domain
}

func (p *Plan) requesterNames() []string { return []string{p.Requester, p.Authenticated} }

// names returns those of the person who decided. Only an attester's word on who signed in counts.
func (a *Review) names() []string {
	if a.IsAttested() {
		return []string{a.By, a.Authenticated}
	}
	return []string{a.By}
}

// A Person is someone who is known by some names, and by all that stand for those.
type Person struct {
	names  []string
	people *directory
}

// Person returns the one who has some names.
func (s *Service) Person(ctx context.Context, names ...string) (*Person, error) {
	people, err := s.directory(ctx)
	return &Person{names, people}, err
}

// Requested reports whether the person is a plan's requester, and so cannot approve it.
func (p *Person) Requested(r *Record) bool { return p.people.same(r.Plan.requesterNames(), p.names) }

// Made reports whether a decision is the person's.
func (p *Person) Made(d *Review) bool { return p.people.same(d.names(), p.names) }

// Approval returns the person's approval of a plan, or nil if none holds.
func (p *Person) Approval(r *Record) *Review {
	if i := slices.IndexFunc(r.Approvals, p.Made); i >= 0 {
		return r.Approvals[i]
	}
	return nil
}
