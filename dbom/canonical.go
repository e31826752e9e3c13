package dbom

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// AppendCanonical appends the header's RFC 8785 bytes, which are what is
// signed.
func (h *Header) AppendCanonical(dst []byte) ([]byte, error) {
	o := object{start: len(dst)}
	if h.Kind == KindRun || h.Agent != "" {
		dst = o.member(dst, `,"agent":`, h.Agent)
	}
	dst = o.list(dst, `,"amends":`, h.Amends)
	dst = o.list(dst, `,"critical":`, h.Critical)
	dst = o.integer(dst, `,"dbom":`, Version)
	dst = o.time(dst, `,"ended":`, h.Ended)
	dst = o.text(dst, `,"environment":`, h.Environment)
	dst = o.array(append(dst, `,"gaps":`...), h.Gaps)
	dst = o.text(dst, `,"issuer":`, h.Issuer)
	dst = o.text(dst, `,"kind":`, h.Kind)
	dst = o.count(dst, `,"profile":`, int64(h.Profile))
	dst = o.list(dst, `,"refs":`, h.Refs)
	dst = o.text(dst, `,"root":`, h.Root)
	dst = o.text(dst, `,"service":`, h.Service)
	dst = o.integer(dst, `,"size":`, int64(h.Size))
	dst = o.text(dst, `,"span_id":`, h.SpanID)
	dst = o.time(dst, `,"started":`, h.Started)
	dst = o.text(dst, `,"status":`, h.Status)
	dst = o.text(dst, `,"trace_id":`, h.TraceID)
	return o.close(dst, h.Extra)
}

// AppendCanonical appends the item's RFC 8785 bytes, which are a leaf of the
// header's tree.
func (it *Item) AppendCanonical(dst []byte) ([]byte, error) {
	dst, _, err := it.appendCanonical(dst)
	return dst, err
}

// appendCanonical also returns where in dst the salt goes, if there is no Extra.
func (it *Item) appendCanonical(dst []byte) (_ []byte, saltAt int, err error) {
	o := object{start: len(dst)}
	dst = o.text(dst, `,"access":`, it.Access)
	dst = o.count(dst, `,"cached_tokens":`, it.CachedTokens)
	dst = o.text(dst, `,"call_id":`, it.CallID)
	dst = o.text(dst, `,"column_coverage":`, it.ColumnCoverage)
	dst = o.list(dst, `,"columns":`, it.Columns)
	dst = o.text(dst, `,"database":`, it.Database)
	dst = o.text(dst, `,"decided_by":`, it.DecidedBy)
	dst = o.text(dst, `,"decision":`, it.Decision)
	dst = o.text(dst, `,"effect":`, it.Effect)
	dst = o.time(dst, `,"ended":`, it.Ended)
	dst = o.commitment(dst, `,"input":`, &it.Input)
	dst = o.count(dst, `,"input_tokens":`, it.InputTokens)
	dst = o.text(dst, `,"instructions":`, it.Instructions)
	dst = o.text(dst, `,"key_coverage":`, it.KeyCoverage)
	dst = o.list(dst, `,"keys":`, it.Keys)
	dst = o.text(dst, `,"label":`, it.Label)
	dst = o.text(dst, `,"name":`, it.Name)
	dst = o.commitment(dst, `,"name_commitment":`, &it.NameCommitment)
	dst = o.commitment(dst, `,"output":`, &it.Output)
	dst = o.count(dst, `,"output_tokens":`, it.OutputTokens)
	dst = o.text(dst, `,"parent":`, it.Parent)
	dst = o.text(dst, `,"platform":`, it.Platform)
	dst = o.text(dst, `,"provider":`, it.Provider)
	dst = o.text(dst, `,"response_model":`, it.ResponseModel)
	dst = o.text(dst, `,"role":`, it.Role)
	saltAt = len(dst)
	dst = o.text(dst, `,"salt":`, it.Salt)
	dst = o.text(dst, `,"schema":`, it.Schema)
	dst = o.text(dst, `,"score":`, it.Score)
	dst = o.text(dst, `,"span_id":`, it.SpanID)
	dst = o.time(dst, `,"started":`, it.Started)
	dst = o.text(dst, `,"state":`, it.State)
	dst = o.text(dst, `,"status":`, it.Status)
	dst = o.text(dst, `,"table":`, it.Table)
	dst = o.commitment(dst, `,"text":`, &it.Text)
	dst = o.text(dst, `,"type":`, it.Type)
	dst = o.text(dst, `,"urn":`, it.URN)
	dst = o.commitment(dst, `,"value":`, &it.Value)
	dst = o.text(dst, `,"version":`, it.Version)
	dst = o.text(dst, `,"via":`, it.Via)
	dst, err = o.close(dst, it.Extra)
	return dst, saltAt, err
}

// object writes the members of a JSON object, which must come in name order.
// Writing them in order is several times faster than encoding and sorting. Each
// key comes with its comma and colon, and close turns the first comma into a brace.
type object struct {
	start int
	err   error
}

func (o *object) quote(dst []byte, s string) []byte {
	if strictjson.IsPlain(s) {
		return append(append(append(dst, '"'), s...), '"')
	}
	dst, err := jsontext.AppendQuote(dst, s)
	if err != nil {
		o.err = err
	}
	return dst
}

func (o *object) array(dst []byte, values []string) []byte {
	dst = append(dst, '[')
	for i, s := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = o.quote(dst, s)
	}
	return append(dst, ']')
}

func (o *object) integer(dst []byte, key string, n int64) []byte {
	if n > strictjson.MaxInteger || n < -strictjson.MaxInteger {
		o.err = fmt.Errorf("%s is beyond 2^53-1", strings.Trim(key, `,":`))
	}
	return strconv.AppendInt(append(dst, key...), n, 10)
}

func (o *object) text(dst []byte, key, s string) []byte {
	if s == "" {
		return dst
	}
	return o.member(dst, key, s)
}

func (o *object) member(dst []byte, key, s string) []byte { return o.quote(append(dst, key...), s) }

func (o *object) list(dst []byte, key string, values []string) []byte {
	if len(values) == 0 {
		return dst
	}
	return o.array(append(dst, key...), values)
}

func (o *object) count(dst []byte, key string, n int64) []byte {
	if n == 0 {
		return dst
	}
	return o.integer(dst, key, n)
}

func (o *object) time(dst []byte, key string, t time.Time) []byte {
	if t.IsZero() {
		return dst
	}
	return append(strictjson.AppendTime(append(append(dst, key...), '"'), t), '"')
}

func (o *object) commitment(dst []byte, key string, c *Commitment) []byte {
	if c.Encoding == "" {
		return dst
	}
	return o.committed(dst, key, c)
}

func (o *object) committed(dst []byte, key string, c *Commitment) []byte {
	dst = hex.AppendEncode(append(append(dst, key...), `{"commitment":"`...), c.Sum[:])
	if c.Encoding == EncodingText {
		return append(dst, `","encoding":"text"}`...)
	}
	return append(o.quote(append(dst, `","encoding":`...), c.Encoding), '}')
}

func (o *object) close(dst []byte, extra map[string][]byte) ([]byte, error) {
	for name, value := range extra {
		dst = append(append(o.quote(append(dst, ','), name), ':'), value...)
	}
	if len(dst) == o.start {
		return append(dst, "{}"...), nil
	}
	dst[o.start] = '{'
	dst = append(dst, '}')
	if o.err != nil || len(extra) == 0 {
		return dst, o.err
	}
	sorted := jsontext.Value(dst[o.start:]).Clone()
	err := sorted.Canonicalize()
	return append(dst[:o.start], sorted...), err
}
