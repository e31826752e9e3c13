package ddl

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// A Type is a column's type, without the members of an enum or a struct.
type Type struct {
	Schema string `json:"schema,omitempty"`
	// Name is in lower case unless it was Quoted. Its words are joined by spaces.
	Name   string `json:"name"`
	Quoted bool   `json:"quoted,omitzero"`
	// Size is the length, or the precision and scale.
	Size  []int `json:"size,omitempty"`
	Array bool  `json:"array,omitzero"`
	// Partial is set if it says more than is kept here.
	Partial bool `json:"partial,omitzero"`
	// members are digests of the values of MySQL's ENUM or SET.
	members [][sha256.Size]byte
}

const unlimited = math.MaxInt32

// String spells the type for people.
func (t *Type) String() string {
	name, zone, zoned := strings.Cut(t.Name, " with")
	if t.Schema != "" {
		name = t.Schema + "." + name
	}
	if t.Size != nil {
		name += "(" + strings.NewReplacer(" ", ",", "[", "", "]", "", strconv.Itoa(unlimited), "max").Replace(fmt.Sprint(t.Size)) + ")"
	}
	if zoned {
		name += " with" + zone
	}
	if t.Array {
		name += "[]"
	}
	return name
}

// keywordArgument is how DataHub's SQLAlchemy sources spell sizes: VARCHAR(length=50).
var keywordArgument = lazy.Regexp(`\b(length|precision|scale|display_width)=`)

// ParseType reads a type as a catalog spells it, or returns nil.
func ParseType(text string) *Type {
	zoned := strings.Contains(text, "timezone=True")
	text = keywordArgument.ReplaceAllString(strings.Replace(text, "timezone=True", "", 1), "")
	r := reader{text: text}
	c := cursor(sqlscan.Tokens(text, "postgres"))
	t := r.dataType(&c)
	if t != nil && zoned {
		t.Name += " with time zone"
	}
	return t
}

func (r *reader) dataType(c *cursor) *Type {
	start := *c
	name := r.name(c)
	if len(name) == 0 || len(name) > 2 {
		return nil
	}
	t := &Type{Name: name[len(name)-1], Quoted: start[len(start)-len(*c)-1].Kind == sqlscan.QuotedName}
	if !t.Quoted || r.platform == "mssql" {
		t.Name = strings.ToLower(t.Name)
		t.Quoted = false
	}
	if len(name) == 2 && name[0] != "pg_catalog" {
		t.Schema = name[0]
	}
	for {
		switch before := *c; {
		case c.take("precision|varying|unsigned"), c.take("with|without", "time", "zone"), c.take("with", "local", "time", "zone"):
			for _, word := range before[:len(before)-len(*c)] {
				t.Name += " " + strings.ToLower(word.Text)
			}
		case c.is(0, "("):
			inside, ok := c.group()
			if !ok {
				return nil
			}
			t.readSize(inside)
		case c.take("array"), c.take("[", "]"):
			t.Array = true
		case len(*c) > 2 && c.is(0, "[") && c.is(2, "]"):
			t.Array, *c = true, (*c)[3:]
		case c.is(0, "<"), t.Name == "interval" && c.is(0, "year|month|day|hour|minute|second"):
			t.Partial = true
			return t
		default:
			return t
		}
	}
}

func (t *Type) readSize(inside cursor) {
	if t.Name == "enum" || t.Name == "set" {
		for _, token := range inside {
			if token.Kind == sqlscan.Literal {
				t.members = append(t.members, sha256.Sum256([]byte(token.Text)))
			}
		}
	}
	for _, item := range inside.list() {
		if len(item) == 0 {
			continue
		}
		size, err := strconv.ParseInt(item[0].Text, 10, 32)
		if item.is(0, "max") {
			size, err = unlimited, nil
		}
		if _, sized := shapes[strings.Fields(t.Name + " -")[0]]; err != nil || !sized || len(t.Size) == 2 {
			t.Size, t.Partial = nil, true
			return
		}
		t.Size = append(t.Size, int(size))
	}
}
