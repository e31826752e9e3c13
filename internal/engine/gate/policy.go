package gate

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
)

//go:embed packs/*.yaml
var builtIn embed.FS

// A Policy is the built-in packs with the user's laid over them. It is safe for
// concurrent use.
type Policy struct {
	// rules are in the order of their packs, with each group's together and sorted.
	rules     []*Rule
	fallbacks map[groupName]Verdict
	tools     map[string]tool
	sensitive []string
	packs     []string
	digests   map[string]string
}

type groupName struct{ kind, name string }

// BuiltIn returns the text of the built-in pack with a name.
func BuiltIn(name string) ([]byte, error) {
	data, err := builtIn.ReadFile("packs/" + name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("no built-in pack is called %.40q; there are calls, changes and rights", name)
	}
	return data, nil
}

// Load reads packs from files, and from folders' .yaml and .yml files by name.
func Load(paths ...string) (*Policy, error) {
	p := &Policy{fallbacks: map[groupName]Verdict{}, tools: map[string]tool{}, digests: map[string]string{}}
	own, _ := fs.Glob(builtIn, "packs/*.yaml") // The pattern is well formed.
	for _, file := range own {
		if err := p.read(file, builtIn.ReadFile, newAllowance()); err != nil {
			return nil, err
		}
	}
	for name, t := range p.tools {
		t.builtIn = true
		p.tools[name] = t
	}
	files, err := yamlFiles(paths)
	if err != nil {
		return nil, err
	}
	left := newAllowance()
	for _, file := range files {
		if err := p.read(file, readPackFile, left); err != nil {
			return nil, err
		}
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	p.gatherGroups()
	for _, kind := range kinds {
		p.digests[kind] = p.digest(kind)
	}
	return p, nil
}

// yamlFiles puts the files of each folder in its place, and lists none twice.
func yamlFiles(paths []string) (files []string, err error) {
	for _, path := range paths {
		found := []string{filepath.Clean(path)}
		if entries, err := os.ReadDir(path); err == nil {
			found = nil
			for _, entry := range entries {
				if ext := strings.ToLower(filepath.Ext(entry.Name())); (ext == ".yaml" || ext == ".yml") && entry.Name()[0] != '.' {
					found = append(found, filepath.Join(path, entry.Name()))
				}
			}
			if found == nil {
				return nil, fmt.Errorf("%s holds no .yaml file", path)
			}
		}
		files = append(files, slices.DeleteFunc(found, func(file string) bool { return slices.Contains(files, file) })...)
	}
	return files, nil
}

func (p *Policy) read(file string, readFile func(string) ([]byte, error), left *allowance) error {
	data, err := readFile(file)
	if err != nil {
		return fmt.Errorf("cannot read the pack: %w", err)
	}
	added, err := parsePack(file, data, left)
	if err != nil {
		return err
	}
	return p.add(added)
}

func (p *Policy) add(added *pack) error {
	if slices.Contains(p.packs, added.name) && !slices.Contains(added.replaces, added.name) {
		return added.at.Errorf("there is already a pack %s; to substitute this one, add \"replaces: %[1]s\", or else rename it", added.name)
	}
	named := func(r *Rule, name string) bool { return r.Kind == added.kind && (r.Pack == name || r.ID == name) }
	for _, name := range added.replaces {
		if !slices.ContainsFunc(p.rules, func(r *Rule) bool { return named(r, name) }) {
			return added.at.Errorf("it replaces %.80q, but no earlier pack or rule of the kind %s has that name", name, added.kind)
		}
	}
	p.rules = slices.DeleteFunc(p.rules, func(r *Rule) bool {
		if !slices.ContainsFunc(added.replaces, func(name string) bool { return named(r, name) }) {
			return false
		}
		r.ExceptDomains = union(r.ExceptDomains, added.domains)
		return len(added.domains) == 0
	})
	p.rules = append(p.rules, added.rules...)
	p.packs = append(p.packs, added.name)
	p.sensitive = union(p.sensitive, added.sensitive)
	maps.Copy(p.tools, added.tools)
	for name, fallback := range added.fallbacks {
		group := groupName{added.kind, name}
		p.fallbacks[group] = higher(verdicts, p.fallbacks[group], fallback)
	}
	return nil
}

func (p *Policy) check() error {
	for i, r := range p.rules {
		if _, declared := p.fallbacks[groupName{r.Kind, r.Group}]; r.Group != "" && !declared {
			return r.at.Errorf("no pack declares the group %.80q; add it under groups, with its fallback", r.Group)
		}
		for _, other := range p.rules[:i] {
			switch {
			case other.Kind != r.Kind || apart(other, r):
			case other.ID == r.ID:
				return r.at.Errorf("the id %s is taken by the rule at %s; rename this one, or list it under replaces", r.ID, other.at.Place())
			case r.Group != "" && other.Group == r.Group && other.Order == r.Order:
				return r.at.Errorf("the order %d in the group %s is taken by %s at %s", r.Order, r.Group, other.ID, other.at.Place())
			case len(other.Steps) > 0 && len(r.Steps) > 0 && other.Group != r.Group:
				return r.at.Errorf("only one group can have steps, and %s has some at %s", other.Group, other.at.Place())
			}
		}
	}
	return nil
}

// apart reports whether a later rule is only for domains in which an earlier one does not hold.
func apart(earlier, later *Rule) bool {
	return len(later.Domains) > 0 && !slices.ContainsFunc(later.Domains, func(domain string) bool {
		return !slices.Contains(earlier.ExceptDomains, domain) && (len(earlier.Domains) == 0 || slices.Contains(earlier.Domains, domain))
	})
}

// gatherGroups moves the rules of each group to where its first one stands.
func (p *Policy) gatherGroups() {
	place := map[*Rule]int{}
	for i, r := range p.rules {
		place[r] = i
		if r.Group != "" {
			place[r] = slices.IndexFunc(p.rules, func(first *Rule) bool { return first.Kind == r.Kind && first.Group == r.Group })
		}
	}
	slices.SortStableFunc(p.rules, func(a, b *Rule) int { return cmp.Or(cmp.Compare(place[a], place[b]), cmp.Compare(a.Order, b.Order)) })
}

// digest leaves out prose, so that rewording a message voids no approval.
func (p *Policy) digest(kind string) string {
	covered := struct {
		Rules     []Rule             `json:"rules"`
		Fallbacks map[string]Verdict `json:"fallbacks"`
		Sensitive []string           `json:"sensitive"`
		Tools     map[string]tool    `json:"tools"`
	}{Fallbacks: map[string]Verdict{}, Sensitive: p.sensitive}
	for _, r := range p.Rules(kind) {
		r.Message, r.Next = "", ""
		covered.Rules = append(covered.Rules, r)
		covered.Fallbacks[r.Group] = p.fallbacks[groupName{kind, r.Group}]
	}
	if kind == KindCall {
		covered.Tools = p.tools
	}
	return fmt.Sprintf("policy:sha256:%x", sha256.Sum256(plan.Canonical(covered)))
}

// Digest identifies all that decides a kind of request.
func (p *Policy) Digest(kind string) string { return p.digests[kind] }

// Rules returns those of a kind in the order in which they are tried, or all for "".
func (p *Policy) Rules(kind string) (rules []Rule) {
	for _, r := range p.rules {
		if kind == "" || r.Kind == kind {
			rules = append(rules, *r)
		}
	}
	return rules
}

// ListsOtherTools reports whether a pack lists tools besides DataHub's.
func (p *Policy) ListsOtherTools() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.tools)), func(t tool) bool { return !t.builtIn })
}

// Sensitive returns those of labels that the packs list as sensitive.
func (p *Policy) Sensitive(labels []string) []string { return among(labels, p.sensitive) }

// Scrubs reports whether any rule takes something out of replies.
func (p *Policy) Scrubs() bool {
	return slices.ContainsFunc(p.rules, func(r *Rule) bool { return r.Withhold || len(r.Redact) > 0 })
}

// RedactKeys returns the keys that any rule redacts. They are for the replies
// about which no rule can know, such as those of a search.
func (p *Policy) RedactKeys() (keys []string) {
	for _, r := range p.rules {
		keys = union(keys, r.Redact)
	}
	return keys
}
