package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// A matcher holds the rules by which a table's name fits a dataset's.
type matcher struct {
	Location
	// parts are those of the SQL's name, encoded as in a URN.
	parts []string
	// family is that of the run's environment, if it is a known one.
	family []string
}

func newMatcher(t Table, location Location) matcher {
	return matcher{location, strings.Split(urn.Encode(t.Name), "."), familyOf(t.Environment)}
}

// fullName completes the SQL's name to database, schema and table, or database
// and table. A part that nothing gives is empty.
func (m matcher) fullName(p platform) []string {
	defaults := []string{urn.Encode(m.Database), urn.Encode(m.Schema), ""}
	if p.noSchemas {
		defaults = []string{urn.Encode(cmp.Or(m.Database, m.Schema)), ""}
	}
	full := slices.Concat(defaults[:max(len(defaults)-len(m.parts), 0)], m.parts)
	if len(full) == 3 && len(m.parts) == 3 { // database..table
		full[1] = cmp.Or(full[1], urn.Encode(m.Schema))
	}
	return full
}

type match struct {
	urn.Dataset
	urn  string
	fits bool
	// agreed counts the known parts of the name that the dataset's has too.
	agreed int
}

// match compares names from the right, without regard to case.
func (m matcher) match(name string) match {
	dataset, ok := urn.ParseDataset(name)
	p := platforms[dataset.Platform]
	switch {
	case !ok, m.Platform == "" && p.notSQL, m.Platform != "" && !strings.EqualFold(m.Platform, dataset.Platform):
		return match{}
	case m.Environment != "" && m.Environment != dataset.Environment:
		return match{}
	}
	want := m.fullName(p)
	have := strings.Split(dataset.Name, ".")
	if m.Instance != "" && m.Instance != noInstance {
		instance := strings.Split(urn.Encode(m.Instance), ".")
		if len(have) <= len(instance) || !slices.EqualFunc(have[:len(instance)], instance, strings.EqualFold) {
			return match{}
		}
		have = have[len(instance):]
	}
	// A catalog may leave out the database, but no other part that the SQL gives.
	required := len(m.parts)
	if required == 3 {
		required = 2
	}
	// Parts beyond the full name can only be an instance.
	if len(have) < required || m.Instance != "" && len(have) > len(want) {
		return match{}
	}
	result := match{Dataset: dataset, urn: name, fits: true}
	for i := 1; i <= min(len(want), len(have)); i++ {
		if part := want[len(want)-i]; part != "" {
			if !strings.EqualFold(part, have[len(have)-i]) {
				return match{}
			}
			result.agreed++
		}
	}
	return result
}

// guesses returns the sorted URNs that the table most likely has.
func (m matcher) guesses() []string {
	if m.Platform == "" {
		return nil
	}
	p := platforms[m.Platform]
	full := m.fullName(p)
	if len(full) == 3 && !p.noSchemas {
		full[1] = cmp.Or(full[1], p.defaultSchema)
	}
	instance := ""
	if m.Instance != "" && m.Instance != noInstance {
		instance = urn.Encode(m.Instance) + "."
	}
	environments := []string{cmp.Or(m.Environment, "PROD")}
	if m.Environment == "" && m.family != nil {
		environments = append(environments, m.family[0])
	}
	var guesses []string
	for i := len(full) - 1; i >= 0 && full[i] != ""; i-- {
		name := strings.Join(full[i:], ".")
		for _, spelling := range []string{instance + name, instance + strings.ToLower(name), strings.ToLower(instance + name)} {
			for _, environment := range environments {
				guesses = append(guesses, urn.Dataset{Platform: m.Platform, Name: spelling, Environment: environment}.String())
			}
		}
	}
	return union(guesses)
}

// choose narrows datasets that fit and exist to those that the evidence cannot
// tell apart.
func (m matcher) choose(datasets []string) []string {
	matches := make([]match, len(datasets))
	for i, dataset := range datasets {
		matches[i] = m.match(dataset)
	}
	matches = m.inEnvironment(matches)
	var chosen []string
	for _, candidate := range matches {
		if !slices.ContainsFunc(matches, func(other match) bool { return m.beats(other, candidate) }) {
			chosen = append(chosen, candidate.urn)
		}
	}
	return chosen
}

// inEnvironment prefers the run's environment. Failing that it takes production,
// where DataHub's connectors put everything unless told otherwise.
func (m matcher) inEnvironment(matches []match) []match {
	if m.Environment != "" || m.family == nil {
		return matches
	}
	within := func(family []string) []match {
		return slices.DeleteFunc(slices.Clone(matches), func(c match) bool { return !slices.Contains(family, c.Environment) })
	}
	if own := within(m.family); len(own) > 0 {
		return own
	}
	return within(environmentFamilies[0])
}

// beats reports whether a and b name one table in two ways, and a does it better.
func (m matcher) beats(a, b match) bool {
	if a.Platform != b.Platform || a.Environment != b.Environment {
		return false
	}
	if strings.EqualFold(a.Name, b.Name) {
		return m.spelledAs(a) && !m.spelledAs(b)
	}
	return a.agreed > b.agreed && strings.HasSuffix(strings.ToLower(a.Name), "."+strings.ToLower(b.Name))
}

// spelledAs reports whether the SQL surely means this spelling. Its quotes are
// lost, so a name that the database would fold could mean either.
func (m matcher) spelledAs(candidate match) bool {
	name := strings.Join(m.parts, ".")
	if fold := platforms[candidate.Platform].fold; fold != nil && fold(name) != name {
		return false
	}
	return strings.HasSuffix("."+candidate.Name, "."+name) || strings.HasSuffix(name, "."+candidate.Name)
}
