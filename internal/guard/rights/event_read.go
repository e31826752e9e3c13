package rights

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// ReadEvent reads an event in JSON or YAML, and names every fault that it finds.
func ReadEvent(in io.Reader) (*Event, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxEventBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxEventBytes {
		return nil, errors.New("an event has at most 1 MiB")
	}
	text, err := textfile.Text(data)
	if err != nil {
		return nil, err
	}
	root, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	var faults []string
	o := readObject(root, "", &faults)
	e := &Event{
		ID: o.name("event_id", true), Version: o.version(), EffectiveAt: o.time("effective_at"), RecordedAt: o.time("recorded_at"),
		Source: o.urn("source_urn", true), Prior: o.license("prior"), New: o.license("new"),
		Reason: o.text("reason", true), Requester: o.name("requester", true), Replacement: o.urn("replacement_source_urn", false),
		EvidenceRef: o.text("evidence_ref", false), Approver: o.name("approver", false),
	}
	o.finish()
	if faults == nil && e.Replacement == e.Source {
		o.fault("replacement_source_urn", "is the source itself")
	}
	if faults == nil && len(e.Prior.Purposes) == 0 {
		o.fault("prior.permitted_purposes", "is empty, so nothing could be found to be lost")
	}
	if faults != nil {
		return nil, fmt.Errorf("%s; an event's members are listed in docs/guides/rights.md", strings.Join(faults[:min(len(faults), 20)], "; "))
	}
	return e, nil
}

func parseDocument(data []byte) (*yaml.Node, error) {
	var notJSON error
	if trimmed := bytes.TrimSpace(data); bytes.HasPrefix(trimmed, []byte("{")) {
		// YAML is a superset of JSON, but for tabs and some escapes.
		if canonical, bad := strictjson.CanonicalWithFractions(trimmed); bad == nil {
			data = canonical
		} else {
			notJSON = bad
		}
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case err != nil && notJSON != nil:
		return nil, fmt.Errorf("it is not valid JSON: %w", notJSON)
	case err != nil:
		return nil, fmt.Errorf("it is neither JSON nor YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, errors.New("something follows the event; give one event a file")
	}
	return document.Content[0], nil
}

// An object is a YAML mapping that is being read. It collects the faults of its members, and knows
// which were never read.
type object struct {
	members map[string]yaml.Node
	prefix  string
	faults  *[]string
}

func readObject(node *yaml.Node, prefix string, faults *[]string) *object {
	o := &object{prefix: prefix, faults: faults}
	name := cmp.Or(strings.TrimSuffix(prefix, "."), "the event")
	if node == nil {
		o.faults = new([]string)
	} else if node.Kind != yaml.MappingNode {
		*faults, o.faults = append(*faults, name+" must be an object with named members"), new([]string)
	} else if err := node.Decode(&o.members); err != nil {
		cause := err.Error()
		*faults, o.faults = append(*faults, fmt.Sprintf("in %s, %.200s", name, strings.TrimSpace(cause[strings.LastIndexByte(cause, '\n')+1:]))), new([]string)
	}
	return o
}

func (o *object) fault(name, format string, args ...any) {
	*o.faults = append(*o.faults, o.prefix+name+" "+fmt.Sprintf(format, args...))
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// take returns nil for a member that is absent or null.
func (o *object) take(name string, required bool) *yaml.Node {
	member, ok := o.members[name]
	delete(o.members, name)
	if node := resolved(&member); ok && node.Tag != "!!null" && (node.Kind != yaml.ScalarNode || strings.TrimSpace(node.Value) != "") {
		return node
	}
	if required {
		o.fault(name, "is missing")
	}
	return nil
}

func (o *object) finish() {
	for _, name := range slices.Sorted(maps.Keys(o.members)) {
		o.fault(fmt.Sprintf("%.60q", name), "is not a known member")
	}
}

func (o *object) text(name string, required bool) string {
	node := o.take(name, required)
	if node == nil {
		return ""
	}
	if node.Kind != yaml.ScalarNode || !utf8.ValidString(node.Value) {
		o.fault(name, "must be one piece of text")
		return ""
	}
	return strings.TrimSpace(node.Value)
}

func (o *object) name(name string, required bool) string {
	text := o.text(name, required)
	if len(text) > maxNameBytes || strings.ContainsFunc(text, unicode.IsControl) {
		o.fault(name, "must be one line of at most %d bytes", maxNameBytes)
	}
	return text
}

func (o *object) urn(name string, required bool) string {
	text := o.text(name, required)
	if _, err := urn.Parse(text); err != nil && text != "" {
		o.fault(name, "is not a DataHub URN (%v)", err)
	}
	return text
}

func (o *object) version() int64 {
	text := o.text("version", true)
	version, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 32)
	if text != "" && (err != nil || version < 1) {
		o.fault("version", "must be a whole number from 1")
	}
	return version
}

func (o *object) time(name string) time.Time {
	text := o.text(name, true)
	compact := strings.ReplaceAll(strings.Replace(strings.ToUpper(text), " ", "T", 1), " ", "")
	if bare, ok := strings.CutSuffix(compact, "UTC"); ok {
		compact = bare + "Z"
	}
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse("2006-01-02T"+clock+zone, compact); err == nil && t.UTC().Year() >= 1970 && t.UTC().Year() < 9000 {
				return t.UTC()
			}
		}
	}
	if text != "" {
		o.fault(name, "is %.40q, and must be a time with a time zone, such as 2026-12-01T09:00:00Z", text)
	}
	return time.Time{}
}

// set reads a list, or text with commas.
func (o *object) set(name string, required bool, spell func(string) string) []string {
	values := []string{}
	node := o.take(name, required)
	if node == nil {
		return values
	}
	elements := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		elements = node.Content
	}
	for _, element := range elements {
		element = resolved(element)
		if element.Kind != yaml.ScalarNode || element.Tag == "!!null" || len(element.Value) > maxNameBytes {
			o.fault(name, "must be a list of names")
			return nil
		}
		for value := range strings.SplitSeq(element.Value, ",") {
			value = spell(strings.TrimSpace(value))
			if value != "" {
				values = append(values, value)
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func (o *object) license(name string) License {
	o = readObject(o.take(name, true), name+".", o.faults)
	l := License{ID: o.name("license_id", true), Name: o.text("name", false), State: cmp.Or(strings.ToLower(o.text("state", false)), licenseStates[0])}
	if !slices.Contains(licenseStates, l.State) {
		o.fault("state", "is %.40q; use one of %s", l.State, strings.Join(licenseStates, ", "))
	}
	l.Purposes = o.set("permitted_purposes", l.State != revoked, strings.ToLower)
	for _, purpose := range l.Purposes {
		if !slices.Contains(knownPurposes, purpose) {
			o.fault("permitted_purposes", "has %.40q; use any of %s", purpose, strings.Join(knownPurposes, ", "))
		}
	}
	l.Environments = o.set("environments", false, environmentName)
	l.EvidenceRef = o.text("evidence_ref", false)
	o.finish()
	return l
}
