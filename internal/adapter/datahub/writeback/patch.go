package writeback

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
)

var escapeSegment = strings.NewReplacer("~", "~0", "/", "~1")

// Pointer returns the JSON Pointer that has some segments.
func Pointer(segments ...string) (pointer string) {
	for _, segment := range segments {
		pointer += "/" + escapeSegment.Replace(segment)
	}
	return pointer
}

// A TagPatch changes some of the tags in globalTags, and leaves the others alone.
// Tags are given by their URNs.
type TagPatch struct{ datahub.Patch }

// NewTagPatch returns one that changes nothing yet.
func NewTagPatch() *TagPatch {
	return &TagPatch{datahub.Patch{Keys: map[string][]string{"tags": {"tag", "attribution␟source"}}, Add: map[string][]byte{}}}
}

// Put adds a tag, with a context unless that is empty.
func (p *TagPatch) Put(tag, context string) {
	association := struct {
		Context string `json:"context,omitempty"`
		Tag     string `json:"tag"`
	}{context, tag}
	p.Add[Pointer("tags", tag, "")], _ = json.Marshal(association, jsontext.AllowInvalidUTF8(true)) // Text always encodes.
}

// TakeOff removes a tag that is attributed to a source. Ours have none.
func (p *TagPatch) TakeOff(tag, source string) {
	p.Remove = append(p.Remove, Pointer("tags", tag, source))
}

// Empty reports whether the patch changes nothing.
func (p *TagPatch) Empty() bool { return len(p.Add)+len(p.Remove) == 0 }
