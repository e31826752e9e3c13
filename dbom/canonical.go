package dbom

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// AppendCanonical appends the header's RFC 8785 bytes, which are what is
// signed.
func (h *Header) AppendCanonical(dst []byte) ([]byte, error) {
	o := object{buf: dst, start: len(dst)}
	if h.Kind == KindRun || h.Agent != "" {
		o.member("agent", h.Agent)
	}
	o.list("amends", h.Amends)
	o.list("critical", h.Critical)
	o.integer("dbom", Version)
	o.time("ended", h.Ended)
	o.text("environment", h.Environment)
	o.name("gaps")
	o.array(h.Gaps)
	o.text("issuer", h.Issuer)
	o.text("kind", h.Kind)
	o.count("profile", int64(h.Profile))
	o.list("refs", h.Refs)
	o.text("root", h.Root)
	o.text("service", h.Service)
	o.integer("size", int64(h.Size))
	o.text("span_id", h.SpanID)
	o.time("started", h.Started)
	o.text("status", h.Status)
	o.text("trace_id", h.TraceID)
	return o.close(h.Extra)
}

// AppendCanonical appends the item's RFC 8785 bytes, which are a leaf of the
// header's tree.
func (it *Item) AppendCanonical(dst []byte) ([]byte, error) {
	dst, _, err := it.appendCanonical(dst)
	return dst, err
}

// appendCanonical also returns where in dst the salt goes, if there is no Extra.
func (it *Item) appendCanonical(dst []byte) (_ []byte, saltAt int, err error) {
	o := object{buf: dst, start: len(dst)}
	o.text("access", it.Access)
	o.count("cached_tokens", it.CachedTokens)
	o.text("call_id", it.CallID)
	o.text("column_coverage", it.ColumnCoverage)
	o.list("columns", it.Columns)
	o.text("database", it.Database)
	o.text("decided_by", it.DecidedBy)
	o.text("decision", it.Decision)
	o.text("effect", it.Effect)
	o.time("ended", it.Ended)
	o.commitment("input", &it.Input)
	o.count("input_tokens", it.InputTokens)
	o.text("instructions", it.Instructions)
	o.text("key_coverage", it.KeyCoverage)
	o.list("keys", it.Keys)
	o.text("label", it.Label)
	o.text("name", it.Name)
	o.commitment("name_commitment", &it.NameCommitment)
	o.commitment("output", &it.Output)
	o.count("output_tokens", it.OutputTokens)
	o.text("parent", it.Parent)
	o.text("platform", it.Platform)
	o.text("provider", it.Provider)
	o.text("response_model", it.ResponseModel)
	o.text("role", it.Role)
	saltAt = len(o.buf)
	o.text("salt", it.Salt)
	o.text("schema", it.Schema)
	o.text("score", it.Score)
	o.text("span_id", it.SpanID)
	o.time("started", it.Started)
	o.text("state", it.State)
	o.text("status", it.Status)
	o.text("table", it.Table)
	o.commitment("text", &it.Text)
	o.text("type", it.Type)
	o.text("urn", it.URN)
	o.commitment("value", &it.Value)
	o.text("version", it.Version)
	o.text("via", it.Via)
	dst, err = o.close(it.Extra)
	return dst, saltAt, err
}

// object writes the members of a JSON object, which must come in name order.
// Writing them in order is several times faster than encoding and sorting.
type object struct {
	buf   []byte
	start int
	err   error
}

func (o *object) name(name string) { o.buf = o.named(name) }

// named returns the buffer with the start of one more member.
func (o *object) named(name string) []byte {
	separator := byte(',')
	if len(o.buf) == o.start {
		separator = '{'
	}
	return append(append(append(o.buf, separator, '"'), name...), '"', ':')
}

// quote makes buf, with s appended as a string, the object's buffer.
func (o *object) quote(buf []byte, s string) {
	if strictjson.IsPlain(s) {
		o.buf = append(append(append(buf, '"'), s...), '"')
		return
	}
	var err error
	if o.buf, err = jsontext.AppendQuote(buf, s); err != nil {
		o.err = err
	}
}

func (o *object) array(values []string) {
	o.buf = append(o.buf, '[')
	for i, s := range values {
		if i > 0 {
			o.buf = append(o.buf, ',')
		}
		o.quote(o.buf, s)
	}
	o.buf = append(o.buf, ']')
}

func (o *object) integer(name string, n int64) {
	if n > strictjson.MaxInteger || n < -strictjson.MaxInteger {
		o.err = fmt.Errorf("%s is beyond 2^53-1", name)
	}
	o.name(name)
	o.buf = strconv.AppendInt(o.buf, n, 10)
}

func (o *object) text(name, s string) {
	if s != "" {
		o.member(name, s)
	}
}

func (o *object) member(name, s string) { o.quote(o.named(name), s) }

func (o *object) list(name string, values []string) {
	if len(values) > 0 {
		o.name(name)
		o.array(values)
	}
}

func (o *object) count(name string, n int64) {
	if n != 0 {
		o.integer(name, n)
	}
}

func (o *object) time(name string, t time.Time) {
	if !t.IsZero() {
		o.buf = append(strictjson.AppendTime(append(o.named(name), '"'), t), '"')
	}
}

func (o *object) commitment(name string, c *Commitment) {
	if c.Encoding != "" {
		o.committed(name, c)
	}
}

func (o *object) committed(name string, c *Commitment) {
	buf := hex.AppendEncode(append(o.named(name), `{"commitment":"`...), c.Sum[:])
	if c.Encoding == EncodingText {
		o.buf = append(buf, `","encoding":"text"}`...)
		return
	}
	o.quote(append(buf, `","encoding":`...), c.Encoding)
	o.buf = append(o.buf, '}')
}

func (o *object) close(extra map[string][]byte) ([]byte, error) {
	if len(o.buf) == o.start {
		o.buf = append(o.buf, '{')
	}
	for name, value := range extra {
		if len(o.buf) > o.start+1 {
			o.buf = append(o.buf, ',')
		}
		o.quote(o.buf, name)
		o.buf = append(append(o.buf, ':'), value...)
	}
	o.buf = append(o.buf, '}')
	if o.err != nil || len(extra) == 0 {
		return o.buf, o.err
	}
	sorted := jsontext.Value(o.buf[o.start:]).Clone()
	err := sorted.Canonicalize()
	return append(o.buf[:o.start], sorted...), err
}
