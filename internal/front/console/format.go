package console

import (
	"bytes"
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"static": staticURL, "short": hashid.Short, "href": href, "to": to, "linked": linked, "name": query.ShortName, "platform": platform,
		"number": number, "count": count, "ago": ago, "stamp": stamp, "took": took, "sentence": sentence, "words": words, "tone": tone,
		"changed": changed, "cause": func(s impact.Summary) string { return query.CauseName(&s) },
		"members": members, "join": strings.Join, "list": func(values ...any) []any { return values },
	}
}

// href returns the page of a receipt, a campaign or a plan.
func href(id string) string {
	section := "/receipts/"
	if kind, _, _ := strings.Cut(id, ":"); kind == "campaign" || kind == "plan" {
		section = "/" + kind + "s/"
	}
	return section + url.PathEscape(hashid.Digits(id))
}

// to returns an address with parameters, given as names and values in turn.
func to(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	return address(path, query)
}

// A segment is plain text, followed by an id that has a page.
type segment struct{ Text, ID string }

var wholeID = regexp.MustCompile(`\b(?:dbom|campaign|plan):sha256:[0-9a-f]{64}\b`)

func linked(text string) (segments []segment) {
	from := 0
	for _, match := range wholeID.FindAllStringIndex(text, -1) {
		segments = append(segments, segment{text[from:match[0]], text[match[0]:match[1]]})
		from = match[1]
	}
	return append(segments, segment{Text: text[from:]})
}

func platform(asset string) string {
	if dataset, ok := urn.ParseDataset(asset); ok {
		return urn.Display(hashid.Digits(dataset.Platform))
	}
	return urn.Type(asset)
}

func changed(s impact.Summary) string {
	return s.Describe(func(field string) string { return field })
}

// number groups an integer's digits in threes.
func number(n any) string {
	text := fmt.Sprint(n)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func count(n any, noun string) string {
	if number(n) == "1" {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < -time.Minute || age >= 7*24*time.Hour:
		return t.UTC().Format("2 Jan 2006, 15:04")
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return strconv.Itoa(int(age.Minutes())) + " min ago"
	case age < 48*time.Hour:
		return strconv.Itoa(int(age.Hours())) + " h ago"
	default:
		return strconv.Itoa(int(age.Hours()/24)) + " days ago"
	}
}

func took(started, ended time.Time) string {
	switch d := ended.Sub(started); {
	case started.IsZero() || d < 0:
		return ""
	case d < time.Millisecond:
		return "<1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.2f s", d.Seconds())
	default:
		return d.Round(time.Second).String()
	}
}

// sentence makes one of a clause or an error.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(capital(text), ".") + "."
}

func capital(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

var separators = strings.NewReplacer("-", " ", "_", " ")

// words turns a code such as at-risk into a label.
func words(code any) string { return capital(separators.Replace(fmt.Sprint(code))) }

// tone gives the class that colours a state, a verdict or a status.
func tone(code any) string {
	switch fmt.Sprint(code) {
	case "stale", "invalid", "untrusted", "failed", "error", "rejected", "reject", "deny", "revoked", "irreversible":
		return "bad"
	case "at-risk", "pending", "review", "warn", "redact", "expired", "skipped", "unconfirmed", "reversible":
		return "warn"
	case "unaffected", "valid", "ok", "approved", "approve", "allow", "finished", "published", "active", "accepted":
		return "good"
	case "superseded", "running", "started":
		return "info"
	}
	return "plain"
}

// hidden reports whether a character could reorder or conceal the text around it.
// Joiners are part of Persian and of emoji.
func hidden(r rune) bool {
	return r != '\n' && r != '\t' && !unicode.Is(unicode.Join_Control, r) && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// visible spells out such characters in a whole page, so that no template can
// forget to. The escapes mean nothing to HTML, wherever they land.
func visible(html []byte) []byte {
	if !bytes.ContainsFunc(html, hidden) && utf8.Valid(html) {
		return html
	}
	out := make([]byte, 0, len(html)+256)
	for _, r := range string(html) {
		if hidden(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}
