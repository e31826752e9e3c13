package console

import (
	"bytes"
	"fmt"
	"html/template"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"static": staticURL, "short": hashid.Short, "href": href, "to": to, "linked": linked, "name": query.ShortName, "platform": platform,
		"number": number, "count": count, "ago": ago, "stamp": stamp, "took": took, "sentence": sentence, "words": words, "tone": tone,
		"changed": changed, "moment": moment, "nameWithKind": nameWithKind,
		"settled": settled, "receiptTitle": receiptTitle, "campaignTitle": campaignTitle, "campaignState": campaignState, "describeChange": describeChange, "period": describePeriod,
		"use": usePage, "presets": func() []preset { return presets }, "kinds": func() []string { return browse.Kinds }, "few": few,
		"matched": func(by string) string { return matchWords[by] }, "linkWords": func(l usage.Link) string { return linkWords[l] },
		"useWords": func(code string) string { return useWords[code] }, "model": usage.ModelName, "chip": chip, "percent": percent,
		"sum": sum, "first": first, "environment": environment, "lower": strings.ToLower, "singular": func(noun string) string { return strings.TrimSuffix(noun, "s") },
		"pairs":   func(values []any) [][]any { return slices.Collect(slices.Chunk(values, 2)) },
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

var wholeID = lazy.Regexp(`\b(?:dbom|campaign|plan):sha256:[0-9a-f]{64}\b`)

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

// nameWithKind says what an asset is, unless it is a table. Some are named only by a number.
func nameWithKind(asset string) string {
	kind := urn.Type(asset)
	if kind == "dataset" || kind == "" {
		return query.ShortName(asset)
	}
	return query.ShortName(asset) + " (" + kind + ")"
}

// moment writes a time as a browser's field needs it. In any other form, the field would be empty.
func moment(text string) string {
	t, err := parseMoment(text)
	switch {
	case err != nil || t.IsZero():
		return ""
	case t.Second() != 0:
		return t.Format(minutes + ":05")
	}
	return t.Format(minutes)
}

// few lists the first names, and counts the rest.
func few(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " and " + number(len(names)-most) + " more"
}

// chip words a parameter that narrows a list.
func chip(parameter, value string) string {
	switch parameter {
	case "step":
		return map[string]string{"0": "Used the cause itself", "1": "Rests on one that used it", "2": "Further along a chain"}[value]
	case "since", "until":
		value = strings.Replace(value, "T", " ", 1)
	case "gap", "state":
		value = strings.ToLower(words(value))
	}
	return words(parameter) + ": " + query.ShortName(value)
}

// percent gives the share that a sum of parts has of a whole, as a length in a drawing.
func percent(whole int, parts ...int) string {
	return fmt.Sprintf("%.2f%%", 100*float64(sum(parts...))/float64(max(whole, 1)))
}

func sum(numbers ...int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

// first cuts any slice to the length of a short list.
func first(slice any) any {
	value := reflect.ValueOf(slice)
	return value.Slice(0, min(value.Len(), shown)).Interface()
}

// environment tells apart the datasets that have one name and platform.
func environment(asset string) string {
	dataset, _ := urn.ParseDataset(asset)
	return dataset.Environment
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
