package datahub

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const (
	actor            = "urn:li:corpuser:counterfoil"
	maxRelatedAssets = 500
)

// relatableTypes are the types that DataHub accepts as a Document's related
// asset. One of any other type would have the whole write refused.
var relatableTypes = strings.Fields(`container dataset dataJob dataFlow dashboard chart application mlModel mlModelGroup
	mlPrimaryKey mlFeature mlFeatureTable dataProduct domain glossaryTerm glossaryNode tag structuredProperty`)

// Relatable reports whether a Document can be related to an asset.
func Relatable(asset string) bool { return slices.Contains(relatableTypes, urn.Type(asset)) }

var subtypes = map[string]string{
	dbom.KindRun:      "Agent Decision Receipt",
	dbom.KindVerdict:  "Gate Verdict Receipt",
	dbom.KindCampaign: "Campaign Receipt",
	dbom.KindApproval: "Approval Receipt",
	dbom.KindOutcome:  "Outcome Receipt",
}

// A document is what we own of a receipt's Document. It depends on no clock, so
// the same receipt always gives the same values.
type document struct {
	urn, title, text, subtype string
	properties                map[string]string
	assets                    []string
	stamp                     stamp
	searchable                bool
	// unrelated are assets that an earlier publication may have related it to.
	unrelated []string
	// rolling is set for an asset's Document, which changes, and links to documents.
	rolling   bool
	documents []string
	// model is that of the server's semantic search, if it has one.
	model string
}

func newDocument(r *receipt.Receipt, options PublishOptions) *document {
	header := r.Header()
	contents := summarize(r)
	d := &document{
		urn:        DocumentURN(r.ID()),
		text:       markdown(r, contents),
		subtype:    cmp.Or(subtypes[header.Kind], "Receipt"),
		properties: map[string]string{},
		stamp:      stampAt(header.Ended),
		searchable: options.Searchable,
	}
	d.title = d.subtype + " " + hashid.Short(r.ID())
	if header.Agent != "" {
		d.title += ": " + plain(header.Agent, maxNameRunes)
	}
	for name, value := range map[string]string{
		"receipt_id": r.ID(), "kind": header.Kind, "issuer": header.Issuer,
		"root": header.Root, "items": strconv.Itoa(header.Size),
		"started": header.Started.UTC().Format(time.RFC3339Nano), "ended": header.Ended.UTC().Format(time.RFC3339Nano),
		"trace_id": header.TraceID, "span_id": header.SpanID, "status": header.Status,
		"agent": header.Agent, "service": header.Service, "environment": header.Environment,
		"gaps": strings.Join(header.Gaps, ","), "amends": strings.Join(header.Amends, ","),
	} {
		if value != "" {
			d.properties["counterfoil."+name] = plain(value, maxPropertyRunes)
		}
	}
	for _, name := range sortedKeys(contents.assets) {
		if len(d.assets) < maxRelatedAssets && contents.assets[name].hasURN && Relatable(name) {
			d.assets = append(d.assets, name)
		}
	}
	if options.Unrelated {
		d.assets, d.unrelated = nil, d.assets
	}
	return d
}

func stampAt(t time.Time) stamp { return stamp{max(t.UnixMilli(), 0), actor} }

// others holds the members of an aspect that are not ours, so that they survive.
type others = map[string]jsontext.Value

type documentInfo struct {
	Title  string `json:"title"`
	Status struct {
		State string `json:"state"`
	} `json:"status"`
	Contents struct {
		Text string `json:"text"`
	} `json:"contents"`
	Source struct {
		Type   string `json:"sourceType"`
		Others others `json:",embed"`
	} `json:"source"`
	Created          stamp             `json:"created"`
	LastModified     stamp             `json:"lastModified"`
	CustomProperties map[string]string `json:"customProperties"`
	RelatedAssets    []relatedAsset    `json:"relatedAssets"`
	RelatedDocuments []relatedDocument `json:"relatedDocuments,omitempty"`
	Others           others            `json:",embed"`
}

type relatedAsset struct {
	Asset string `json:"asset"`
}

type relatedDocument struct {
	Document string `json:"document"`
}

type subTypes struct {
	TypeNames []string `json:"typeNames"`
	Others    others   `json:",embed"`
}

type documentSettings struct {
	// ShowInGlobalContext is true when absent.
	ShowInGlobalContext *bool  `json:"showInGlobalContext"`
	Others              others `json:",embed"`
}

type status struct {
	Removed bool   `json:"removed"`
	Others  others `json:",embed"`
}

// missing returns the aspects that make current hold the document.
func (d *document) missing(current Entity, exists map[string]bool) (map[string]Aspect, error) {
	e := newEditor(current)
	edit(e, "documentInfo", func(info *documentInfo) bool { return d.fillIn(info, exists) })
	edit(e, "subTypes", func(types *subTypes) bool {
		lacking := !slices.Contains(types.TypeNames, d.subtype)
		types.TypeNames = append(types.TypeNames, d.subtype)
		return lacking
	})
	edit(e, "documentSettings", func(settings *documentSettings) bool {
		shown := settings.ShowInGlobalContext == nil || *settings.ShowInGlobalContext
		settings.ShowInGlobalContext = &d.searchable
		return shown != d.searchable
	})
	if d.model != "" {
		edit(e, "semanticContent", func(content *semanticContent) bool { return content.empty(d.model, d.stamp) })
	}
	edit(e, "status", func(s *status) bool { return set(&s.Removed, false) })
	return e.changes, e.err
}

func (d *document) fillIn(info *documentInfo, exists map[string]bool) (changed bool) {
	changed = set(&info.Title, d.title)
	changed = set(&info.Status.State, "PUBLISHED") || changed
	changed = set(&info.Contents.Text, d.text) || changed
	changed = set(&info.Source.Type, "EXTERNAL") || changed
	if d.rolling {
		changed = d.roll(info) || changed
	} else {
		changed = set(&info.Created, d.stamp) || changed
		// Whoever adds something of their own moves lastModified, which is no drift.
		changed = set(&info.LastModified, cmp.Or(info.LastModified, d.stamp)) || changed
	}

	properties := map[string]string{}
	maps.Copy(properties, info.CustomProperties)
	maps.Copy(properties, d.properties)
	changed = changed || !maps.Equal(properties, info.CustomProperties)
	info.CustomProperties = properties

	for n, asset := range slices.Concat(d.assets, d.unrelated) {
		wanted := n < len(d.assets) && exists[asset]
		i := slices.Index(info.RelatedAssets, relatedAsset{asset})
		switch {
		case wanted && i < 0:
			info.RelatedAssets = append(info.RelatedAssets, relatedAsset{asset})
			changed = true
		case !wanted && i >= 0:
			info.RelatedAssets = slices.Delete(info.RelatedAssets, i, i+1)
			changed = true
		}
	}
	return changed
}

// set assigns a value and reports whether it was a new one.
func set[T comparable](field *T, value T) bool {
	changed := *field != value
	*field = value
	return changed
}

// An editor collects changes to an entity's aspects, each on the condition that
// nobody else has changed that aspect since it was read.
type editor struct {
	current Entity
	changes map[string]Aspect
	err     error
}

func newEditor(current Entity) *editor {
	return &editor{current: current, changes: map[string]Aspect{}}
}

// edit hands change the named aspect, or a zero value if there is none, and
// keeps the result if change reports that it changed anything.
func edit[T any](e *editor, name string, change func(*T) bool) {
	var value T
	aspect, present := e.current.Aspects[name]
	var err error
	if present {
		err = json.Unmarshal(aspect.Value, &value)
	} else {
		aspect.Version = VersionAbsent
	}
	if err == nil && change(&value) {
		aspect.Value, err = json.Marshal(value, json.Deterministic(true))
		e.changes[name] = aspect
	}
	if err != nil {
		e.err = fmt.Errorf("cannot update %s of %s: %w", name, e.current.URN, err)
	}
}
