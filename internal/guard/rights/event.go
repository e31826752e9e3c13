// Package rights contains what was built from a source once the right to use that
// source has changed. It plans from an [Event] and the catalog, runs the approved
// steps through connectors, probes the result and admits what is left. It acts on
// recorded rights, and gives no legal advice.
package rights

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
)

// Disclaimer goes with everything that people read.
const Disclaimer = "Counterfoil acts on recorded rights and gives no legal advice."

const (
	maxEventBytes = 1 << 20
	maxNameBytes  = 256
	revoked       = "revoked"
)

var (
	knownPurposes = []string{"analytics", "export", "retrieval", "serving", "training"}
	licenseStates = []string{"approved", "restricted", revoked}
)

// An Event says that the rights to a source have changed. Its times are in UTC
// and its sets are sorted, so equal events have equal bytes.
type Event struct {
	ID          string    `json:"event_id"`
	Version     int64     `json:"version"`
	EffectiveAt time.Time `json:"effective_at"`
	RecordedAt  time.Time `json:"recorded_at"`
	Source      string    `json:"source_urn"`
	Prior       License   `json:"prior"`
	New         License   `json:"new"`
	Reason      string    `json:"reason"`
	Requester   string    `json:"requester"`
	Replacement string    `json:"replacement_source_urn,omitempty"`
	EvidenceRef string    `json:"evidence_ref,omitempty"`
	// Approver is a claim about the event, and approves no plan.
	Approver string `json:"approver,omitempty"`
}

// A License permits purposes in environments. With no environments it holds in all.
type License struct {
	ID           string   `json:"license_id"`
	Name         string   `json:"name,omitempty"`
	Purposes     []string `json:"permitted_purposes"`
	State        string   `json:"state"`
	Environments []string `json:"environments,omitempty"`
	EvidenceRef  string   `json:"evidence_ref,omitempty"`
}

// Digest identifies the event's content. It stays out of receipts, since the
// reason could be guessed from it.
func (e *Event) Digest() string { return fmt.Sprintf("%x", sha256.Sum256(plan.Canonical(e))) }

func (l *License) covers(environment string) bool {
	return len(l.Environments) == 0 || slices.Contains(l.Environments, environment)
}

// Lost returns the purposes that are lost in every environment.
func (e *Event) Lost() []string {
	return slices.DeleteFunc(slices.Clone(e.Prior.Purposes), func(purpose string) bool {
		return e.New.State != revoked && slices.Contains(e.New.Purposes, purpose)
	})
}

// narrows reports whether some environment loses every purpose.
func (e *Event) narrows() bool {
	return len(e.New.Environments) > 0 &&
		(len(e.Prior.Environments) == 0 || slices.ContainsFunc(e.Prior.Environments, func(name string) bool { return !e.New.covers(name) }))
}

func (e *Event) takesAway() bool { return len(e.Lost()) > 0 || e.narrows() }

// environmentName gives DataHub's spelling of an environment.
func environmentName(name string) string {
	name = strings.ToUpper(strings.TrimSpace(name))
	return cmp.Or(map[string]string{"PRODUCTION": "PROD", "PRD": "PROD", "DEVELOPMENT": "DEV", "STAGING": "STG", "TESTING": "TEST", "TST": "TEST"}[name], name)
}
