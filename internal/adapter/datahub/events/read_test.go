package events_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/front/api"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func deprecation(table string) string {
	return `{"entityUrn":"urn:li:dataset:(urn:li:dataPlatform:postgres,` + table + `,PROD)","changeType":"UPSERT","aspectName":"deprecation",` +
		`"aspect":{"value":"{\"deprecated\":true}","contentType":"application/json"},"created":{"time":1790000000000}}`
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	w.Close()
	return out.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	a, b := deprecation("é"), deprecation("b")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(a + "\r\n" + b)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	both := func(format string, wrap func(string) string) string { return fmt.Sprintf(format, wrap(a), wrap(b)) }
	for name, test := range map[string]struct {
		text       string
		unreadable int
	}{
		"lines":            {text: a + "\n\n" + b + "\n"},
		"array":            {text: "\ufeff[\n" + a + ",\n" + b + "\n]"},
		"trailing comma":   {text: "[" + a + "," + b + ",]"},
		"UTF-16":           {text: string(wide)},
		"gzip":             {text: gzipped(a + b)},
		"poll pages":       {text: both(`{"offsetId":"x","events":[{"value":%s}]} {"events":[]} {"events":[{"value":%s}]}`, strconv.Quote)},
		"kcat":             {text: both("{\"topic\":\"t\",\"payload\":%s}\n{\"topic\":\"t\",\"payload\":%s}", strconv.Quote)},
		"failed events":    {text: both(`{"event_type":"MetadataChangeLogEvent_v1","event":%s} {"event_type":"EntityChangeEvent_v1","event":{}} {"event_type":"MetadataChangeLogEvent_v1","event":%s}`, strings.Clone)},
		"a line cut short": {a + "\n" + b[:60] + "\n" + b, 1},
		"a log's line":     {a + "\n% Reached end of topic\n" + b, 1},
		"a comment first":  {"# saved today\n[\n " + a + ",\n " + b + "\n]", 1},
		"without brackets": {text: a + ",\n" + b + ",\n"},
		"array cut short":  {"[" + a + "," + b + "," + a[:50], 1},
		"a repeated name":  {"[" + a + `,{"entityUrn":"a","entityUrn":"b"},` + b + ",7]", 2},
	} {
		d, err := events.ReadFile(strings.NewReader(test.text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		sets, err := newStore(t).Try(t.Context(), feed.File, d)
		must(t, err)
		if len(sets) != 2 || !strings.Contains(sets[0].Asset(), ",é,") || len(d.Unreadable) != test.unreadable {
			t.Errorf("%s: got %v, and unreadable %+v", name, sets, d.Unreadable)
		}
	}
}

func TestWhatHoldsNoEventIsRefused(t *testing.T) {
	for _, text := range []string{"", " \n", "a,b\n1,2\n", `{"resourceSpans":[]}`, `[1,2]`, strings.Repeat("[", 100_000)} {
		if _, err := events.ReadFile(strings.NewReader(text)); !errors.Is(err, events.ErrNoEvents) {
			t.Errorf("%.20q: got %v", text, err)
		}
	}
}

func TestEventsThatDataHubWrote(t *testing.T) {
	for name, want := range map[string]int{"mcl-decoded.json": 2, "kafka-frame-versioned.json": 1} {
		data, err := os.ReadFile(testenv.Shared(t, "datahub") + "/samples/events/" + name)
		must(t, err)
		if d, err := events.ReadFile(bytes.NewReader(data)); err != nil || d.Events != want || len(d.Unreadable) > 0 {
			t.Errorf("%s: got %+v, %v", name, d, err)
		}
	}
}

func TestPost(t *testing.T) {
	store := newStore(t)
	handler := api.Changes(store, events.ReadEvents, quiet)
	post := func(body, encoding string, status int, saying string) {
		t.Helper()
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/changes", strings.NewReader(body))
		r.Header.Set("Content-Encoding", encoding)
		handler.ServeHTTP(w, r)
		if w.Code != status || !strings.Contains(w.Body.String(), saying) {
			t.Errorf("%.40q: got %d %s", body, w.Code, w.Body)
		}
	}
	post(deprecation("a"), "", 200, `"sets":["change:sha256:`)
	post(gzipped(deprecation("a")), "gzip", 200, `{"events":1,"sets":[],"unreadable":0}`)
	post(`{"event_type":"MetadataChangeLogEvent_v1","event":{}}`, "", 200, `{"events":1,"sets":[],"unreadable":1}`)
	post("[]", "", 200, `"events":0`)
	post("hello", "", 400, "found no MetadataChangeLog event")
	post("hello", "gzip", 400, "not gzip")
	post("{}", "br", 415, "gzip")
	post(gzipped(deprecation("b")+strings.Repeat(" ", 32<<20)), "gzip", 413, "32 MiB")
	post("["+deprecation("b")+strings.Repeat(",{}", 10_000)+"]", "", 413, "10000 events")
	wantSets(t, stored(t, store), "deprecated")
	store.Ledger.Close()
	post(deprecation("c"), "", 503, "send it again")
}

func FuzzReadEvents(f *testing.F) {
	f.Add("[" + deprecation("a") + "]")
	f.Add(`{"events":[{"value":` + strconv.Quote(deprecation("a")) + `}]}`)
	store := newStore(f)
	f.Fuzz(func(t *testing.T, text string) {
		// Whatever is read must be storable, or it would hold its feed up for good.
		if d, err := events.ReadEvents(strings.NewReader(text), math.MaxInt); err == nil {
			_, err := store.Try(t.Context(), feed.File, d)
			must(t, err)
		}
	})
}
