package receipt

import (
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A headerRule says what a member must be for a receipt to be well formed.
type headerRule struct {
	name     string
	optional bool
	want     string
	holds    func(strictjson.Value) bool
}

// Every version of the format has these, so that any receipt can be found intact.
var coreRules = []headerRule{
	{"dbom", false, "an integer", isIntegerFrom(-strictjson.MaxInteger)},
	{"issuer", false, "a string", strictjson.Value.IsString},
	{"root", false, "64 lower-case hex digits", isHex(32)},
	{"size", false, "an integer, 0 or more", isIntegerFrom(0)},
}

var commonRules = []headerRule{
	{"kind", false, "a string", strictjson.Value.IsString},
	{"started", false, wantTime, isTime},
	{"ended", false, wantTime, isTime},
	{"gaps", false, "a sorted array of strings", isSorted(func(string) bool { return true })},
	{"critical", true, "an array of strings", func(v strictjson.Value) bool { _, ok := v.Texts(); return ok }},
}

var runRules = []headerRule{
	{"trace_id", false, "32 lower-case hex digits", isHex(16)},
	{"span_id", false, "16 lower-case hex digits", isHex(8)},
	{"agent", false, "a string", strictjson.Value.IsString},
	{"status", false, "a string", strictjson.Value.IsString},
	{"profile", false, "an integer, 1 or more", isIntegerFrom(1)},
	{"service", true, "a string", strictjson.Value.IsString},
	{"environment", true, "a string", strictjson.Value.IsString},
	{"amends", true, "a sorted array of receipt ids", isSorted(isID)},
	{"refs", true, "a sorted array of strings", isSorted(func(string) bool { return true })},
}

const wantTime = "a time such as 2026-01-31T09:00:00.5Z, in UTC and with no trailing zero in the fraction"

func isTime(v strictjson.Value) bool { _, ok := v.Time(); return ok }

func isIntegerFrom(least int64) func(strictjson.Value) bool {
	return func(v strictjson.Value) bool { n, ok := v.Int(); return ok && n >= least }
}

func isHex(size int) func(strictjson.Value) bool {
	return func(v strictjson.Value) bool { var buf [32]byte; return v.Hex(buf[:size]) }
}

func isSorted(each func(string) bool) func(strictjson.Value) bool {
	return func(v strictjson.Value) bool {
		list, ok := v.Texts()
		return ok && slices.IsSorted(list) && !slices.ContainsFunc(list, func(s string) bool { return !each(s) })
	}
}

// members holds an object's names and values, to look them up without rereading it.
type members [][2]strictjson.Value

func (m members) get(name string) strictjson.Value {
	for _, member := range m {
		if string(member[0][1:len(member[0])-1]) == name {
			return member[1]
		}
	}
	return nil
}

func (m members) check(rules []headerRule) *Error {
	for _, rule := range rules {
		if value := m.get(rule.name); value == nil && !rule.optional {
			return errorf("malformed-header", "header.%s is missing; it must be %s", rule.name, rule.want)
		} else if value != nil && !rule.holds(value) {
			return errorf("malformed-header", "header.%s must be %s", rule.name, rule.want)
		}
	}
	return nil
}

func (r *Receipt) parseHeader() *Error {
	h := &r.header
	m := make(members, 0, 24)
	for name, value := range r.headerJSON.Members() {
		m = append(m, [2]strictjson.Value{name, value})
		switch string(name) {
		case `"dbom"`:
			r.version, _ = value.Int()
		case `"size"`:
			size, _ := value.Int()
			h.Size = int(min(size, MaxItems+1))
		default:
			// These two are written even when empty, so they are never extra.
			always := string(name) == `"gaps"` && value.IsArray() || string(name) == `"agent"` && value.IsString()
			if !decode(headerField(h, name), value) && !always {
				keep(&h.Extra, name, value)
			}
		}
	}
	if err := m.check(coreRules); err != nil {
		return err
	}
	if _, err := trust.ParseKey(h.Issuer); err != nil {
		return errorf("bad-key", "header.issuer: %v", err)
	}
	if h.Size > MaxItems {
		return errorf("too-large", "the header counts more items than the limit of %d", MaxItems)
	}
	if r.version != dbom.Version {
		return nil
	}
	if err := m.check(commonRules); err != nil {
		return err
	}
	if h.Kind == dbom.KindRun {
		if err := m.check(runRules); err != nil {
			return err
		}
	}
	if h.Ended.Before(h.Started) {
		return errorf("malformed-header", "header.ended is earlier than header.started")
	}
	for _, member := range m {
		if !isHeaderMember(h.Kind, string(member[0][1:len(member[0])-1])) {
			r.noteUnknown("header member", member[0])
		}
	}
	return nil
}

func decodeItem(object strictjson.Value) (item dbom.Item) {
	for name, value := range object.Members() {
		if !decode(itemField(&item, name), value) {
			keep(&item.Extra, name, value)
		}
	}
	return item
}

func keep(extra *map[string][]byte, name, value strictjson.Value) {
	if *extra == nil {
		*extra = make(map[string][]byte)
	}
	(*extra)[name.Text()] = slices.Clone(value)
}

// decode sets a field, and reports whether writing it would give v again. What
// would not is kept as extra, so that decoding loses nothing.
func decode(field any, v strictjson.Value) bool {
	switch field := field.(type) {
	case *string:
		*field = v.Text()
		return *field != ""
	case *[]string:
		*field, _ = v.Texts()
		return len(*field) > 0
	case *int64:
		*field, _ = v.Int()
		return *field != 0
	case *int:
		n, _ := v.Int()
		*field = int(n)
		return n != 0
	case *time.Time:
		*field, _ = v.Time()
		return !field.IsZero()
	case *dbom.Commitment:
		*field = decodeCommitment(v)
		return !field.IsZero()
	}
	return false
}

func decodeCommitment(v strictjson.Value) (commitment dbom.Commitment) {
	c := strictjson.NewCursor(v)
	if v.IsObject() && nextIs(&c, `"commitment"`) && c.Value().Hex(commitment.Sum[:]) && nextIs(&c, `"encoding"`) {
		commitment.Encoding = c.Value().Text()
		if !commitment.IsZero() && !c.Next() {
			return commitment
		}
	}
	return dbom.Commitment{}
}

// nextIs steps to an object's next member, and reports whether it has this name.
func nextIs(c *strictjson.Cursor, quotedName string) bool {
	return c.Next() && string(c.Name()) == quotedName
}

func headerField(h *dbom.Header, quotedName []byte) any {
	switch string(quotedName[1 : len(quotedName)-1]) {
	case "agent":
		return &h.Agent
	case "amends":
		return &h.Amends
	case "critical":
		return &h.Critical
	case "ended":
		return &h.Ended
	case "environment":
		return &h.Environment
	case "gaps":
		return &h.Gaps
	case "issuer":
		return &h.Issuer
	case "kind":
		return &h.Kind
	case "profile":
		return &h.Profile
	case "refs":
		return &h.Refs
	case "root":
		return &h.Root
	case "service":
		return &h.Service
	case "span_id":
		return &h.SpanID
	case "started":
		return &h.Started
	case "status":
		return &h.Status
	case "trace_id":
		return &h.TraceID
	}
	return nil
}

// noItem lends its fields' addresses, and is never written to.
var noItem dbom.Item

func isItemMember(quotedName []byte) bool { return itemField(&noItem, quotedName) != nil }

func itemField(it *dbom.Item, quotedName []byte) any {
	switch string(quotedName[1 : len(quotedName)-1]) {
	case "access":
		return &it.Access
	case "cached_tokens":
		return &it.CachedTokens
	case "call_id":
		return &it.CallID
	case "column_coverage":
		return &it.ColumnCoverage
	case "columns":
		return &it.Columns
	case "database":
		return &it.Database
	case "decided_by":
		return &it.DecidedBy
	case "decision":
		return &it.Decision
	case "effect":
		return &it.Effect
	case "ended":
		return &it.Ended
	case "input":
		return &it.Input
	case "input_tokens":
		return &it.InputTokens
	case "instructions":
		return &it.Instructions
	case "key_coverage":
		return &it.KeyCoverage
	case "keys":
		return &it.Keys
	case "label":
		return &it.Label
	case "name":
		return &it.Name
	case "name_commitment":
		return &it.NameCommitment
	case "output":
		return &it.Output
	case "output_tokens":
		return &it.OutputTokens
	case "parent":
		return &it.Parent
	case "platform":
		return &it.Platform
	case "provider":
		return &it.Provider
	case "response_model":
		return &it.ResponseModel
	case "role":
		return &it.Role
	case "salt":
		return &it.Salt
	case "schema":
		return &it.Schema
	case "score":
		return &it.Score
	case "span_id":
		return &it.SpanID
	case "started":
		return &it.Started
	case "state":
		return &it.State
	case "status":
		return &it.Status
	case "table":
		return &it.Table
	case "text":
		return &it.Text
	case "type":
		return &it.Type
	case "urn":
		return &it.URN
	case "value":
		return &it.Value
	case "version":
		return &it.Version
	case "via":
		return &it.Via
	}
	return nil
}
