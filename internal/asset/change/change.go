// Package change is the closed, versioned model of what can happen to an asset.
// Every feed is reduced to it, so nothing that reads a [Set] knows where it came
// from. It holds names, times and digests, and no free text from the catalog.
package change

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// Version names the model. It is part of every set's bytes, and so of its id.
const Version = "counterfoil.change.v1"

// IDPrefix starts the id of a set.
const IDPrefix = "change:sha256:"

// A Kind says what happened.
type Kind string

// The kinds of change.
const (
	FieldAdded         Kind = "field-added"
	FieldRemoved       Kind = "field-removed"
	FieldRenamed       Kind = "field-renamed"
	FieldRetyped       Kind = "field-retyped"
	AssetRemoved       Kind = "asset-removed"
	Deprecated         Kind = "deprecated"
	AssertionFailed    Kind = "assertion-failed"
	FreshnessIncident  Kind = "freshness-incident"
	DefinitionChanged  Kind = "definition-changed"
	DocumentSuperseded Kind = "document-superseded"
	OwnerChanged       Kind = "owner-changed"
	DescriptionChanged Kind = "description-changed"
	RightsRevoked      Kind = "rights-revoked"
)

// Kinds lists every kind.
func Kinds() []Kind {
	return []Kind{
		FieldAdded, FieldRemoved, FieldRenamed, FieldRetyped, AssetRemoved, Deprecated, AssertionFailed,
		FreshnessIncident, DefinitionChanged, DocumentSuperseded, OwnerChanged, DescriptionChanged, RightsRevoked,
	}
}

// ParseKind returns the kind with the given name.
func ParseKind(name string) (Kind, error) {
	var names []string
	for _, kind := range Kinds() {
		if string(kind) == name {
			return kind, nil
		}
		names = append(names, string(kind))
	}
	return "", fmt.Errorf("%q is not a kind of change; use one of %s", name, strings.Join(names, ", "))
}

// OfField reports whether the kind is a change to a schema, which needs a field.
func (k Kind) OfField() bool {
	return k == FieldAdded || k == FieldRemoved || k == FieldRenamed || k == FieldRetyped
}

// The causes that have no URN of their own.
const (
	CauseDeprecation = "deprecation"
	CauseSoftDelete  = "soft-delete"
	// CauseStage is a lifecycle stage in which the asset is archived or deprecated.
	CauseStage = "lifecycle-stage"
	// CauseUnpublished is that a Document was taken back.
	CauseUnpublished = "unpublished"
)

// CauseRights starts the cause of a change that a rights plan made. Such a plan
// has been through the lineage, and gives each asset that is affected its own change.
const CauseRights = "rights:"

// clockTolerance is how fast the clock of whoever reports a change may be.
const clockTolerance = time.Hour

// InFuture reports whether a time is further ahead than a fast clock explains.
func InFuture(at time.Time) bool { return time.Until(at) > clockTolerance }

// CheckTime refuses a time that is [InFuture]. Believing it would make all that
// really happens until then look like old news.
func CheckTime(at time.Time) error {
	if InFuture(at) {
		return fmt.Errorf("it is dated %s, which is over an hour in the future; correct the time or its sender's clock", at.UTC().Format(time.RFC3339))
	}
	return nil
}

// A Change is one thing that happened to one asset.
type Change struct {
	// Asset is a URN, and never that of a schemaField.
	Asset string `json:"asset"`
	Kind  Kind   `json:"kind"`
	// Field is a dotted path with no types in it, as the catalog spells it. A
	// description, a deprecation or an incident has one if it is about one field.
	Field string `json:"field,omitempty"`
	// RenamedTo is the new path of a renamed field.
	RenamedTo  string    `json:"renamed_to,omitempty"`
	OccurredAt time.Time `json:"occurred_at"`
	// Before and After are digests in hex, where known. For a change to a schema
	// they are the whole schema's, as receipts record it.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Cause is set for what can pass: a constant such as [CauseDeprecation], or the
	// URN of an assertion or an incident. Its end is a change with the same asset,
	// kind, field and cause that has Ended set. A cause can start again, and an end
	// can come whose start was never seen.
	Cause string `json:"cause,omitempty"`
	Ended bool   `json:"ended,omitzero"`

	// The rest are details, which one feed may know and another not. They are no part of a set's id.

	// Since is when what a check or an incident found can have begun: at the check's last
	// pass, or at the incident's own start. It is zero if that is not known.
	Since time.Time `json:"since,omitzero"`
	// OldType and NewType are those of a retyped field, where known. Widening says that the
	// new one keeps every value.
	OldType  string `json:"old_type,omitempty"`
	NewType  string `json:"new_type,omitempty"`
	Widening bool   `json:"widening,omitzero"`
}

// CanEnd reports whether the change can have an end. A removal with no cause ends
// when the asset comes back the same.
func (c Change) CanEnd() bool { return c.Cause != "" || c.Kind == AssetRemoved }

func (c Change) withoutDetails() Change {
	c.Since, c.OldType, c.NewType, c.Widening = time.Time{}, "", "", false
	return c
}

// CauseKey is the same for the start of a cause and for its end. It is stored.
func (c Change) CauseKey() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", c.Asset, c.Kind, c.Field, c.Cause))
}

// Validate checks that the change is within the model.
func (c Change) Validate() error {
	if _, err := ParseKind(string(c.Kind)); err != nil {
		return err
	}
	if _, err := urn.Parse(c.Asset); err != nil {
		return fmt.Errorf("the changed asset: %w", err)
	}
	switch year := c.OccurredAt.UTC().Year(); {
	case c.Kind.OfField() && c.Field == "":
		return fmt.Errorf("a change of kind %s needs a field", c.Kind)
	case c.RenamedTo != "" && c.Kind != FieldRenamed:
		return fmt.Errorf("a change of kind %s has no new name", c.Kind)
	case c.Ended && !c.CanEnd():
		return errors.New("only a removal or a change with a cause can end")
	case year < 1970 || year > 9999:
		return errors.New("a change needs a time between the years 1970 and 9999")
	}
	return nil
}

func rank(flag bool) int {
	if flag {
		return 1
	}
	return 0
}

func compare(a, b Change) int {
	return cmp.Or(a.OccurredAt.Compare(b.OccurredAt), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Cause, b.Cause), rank(a.Ended)-rank(b.Ended), cmp.Compare(a.RenamedTo, b.RenamedTo),
		cmp.Compare(a.Before, b.Before), cmp.Compare(a.After, b.After))
}

// A Set is what one write did to one asset: dropping 50 columns at once is one
// set. Make it with [NewSet] or [ParseSet], and do not modify it.
type Set struct {
	// Changes are sorted, and there is at least one.
	Changes []Change
}

// NewSet checks changes to one asset and puts them in canonical form. Times are
// cut to milliseconds, which is all that DataHub keeps.
func NewSet(changes ...Change) (Set, error) {
	if len(changes) == 0 {
		return Set{}, errors.New("a set needs a change")
	}
	changes = slices.Clone(changes)
	for i, c := range changes {
		if err := c.Validate(); err != nil {
			return Set{}, err
		}
		if c.Asset != changes[0].Asset {
			return Set{}, errors.New("the changes of a set must be to one asset")
		}
		changes[i].OccurredAt = c.OccurredAt.UTC().Truncate(time.Millisecond)
		changes[i].Since = c.Since.UTC().Truncate(time.Millisecond)
		if c.Since.After(c.OccurredAt) {
			changes[i].Since = changes[i].OccurredAt
		}
	}
	// Of two that differ only in their details, the graver stands.
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(compare(a, b), rank(a.Widening)-rank(b.Widening), a.Since.Compare(b.Since))
	})
	set := Set{slices.CompactFunc(changes, func(a, b Change) bool { return compare(a, b) == 0 })}
	if _, err := set.marshal(); err != nil {
		return Set{}, errors.New("a name in the change is not valid UTF-8")
	}
	return set, nil
}

type encodedSet struct {
	Version string   `json:"version"`
	Changes []Change `json:"changes"`
}

// ParseSet reads what [Set.Bytes] wrote.
func ParseSet(data []byte) (Set, error) {
	var encoded encodedSet
	if err := json.Unmarshal(data, &encoded, json.RejectUnknownMembers(true)); err != nil {
		return Set{}, fmt.Errorf("not a set of changes: %w", err)
	}
	if encoded.Version != Version {
		return Set{}, fmt.Errorf("a set of changes is not of version %s; upgrade Counterfoil", Version)
	}
	return NewSet(encoded.Changes...)
}

func (s Set) marshal() ([]byte, error) {
	data, err := json.Marshal(encodedSet{Version, s.Changes})
	if err != nil {
		return nil, err
	}
	value := jsontext.Value(data)
	err = value.Canonicalize()
	return value, err
}

// Bytes returns the set as RFC 8785 JSON.
func (s Set) Bytes() []byte {
	data, _ := s.marshal() // NewSet has tried it.
	return data
}

// ID follows from the set's bytes without their details. It is the same over every
// transport, and differs when the same thing happens at another time.
func (s Set) ID() string {
	bare := Set{make([]Change, len(s.Changes))}
	for i, c := range s.Changes {
		bare.Changes[i] = c.withoutDetails()
	}
	sum := sha256.Sum256(bare.Bytes())
	return IDPrefix + hex.EncodeToString(sum[:])
}

// Asset returns the URN of the asset that changed.
func (s Set) Asset() string { return s.Changes[0].Asset }

// OccurredAt returns the time of the earliest change.
func (s Set) OccurredAt() time.Time { return s.Changes[0].OccurredAt }
