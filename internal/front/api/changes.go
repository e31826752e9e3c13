package api

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
)

const (
	// maxBody has room for Kafka's largest message with every byte escaped.
	maxBody         = 32 << 20
	maxPushedEvents = 10_000
	// maxPushes bounds memory. The ledger takes them one at a time anyway.
	maxPushes   = 4
	pushTimeout = time.Minute
)

// An EventReader reads up to limit events, or fails with [feed.ErrTooMany].
type EventReader func(body io.Reader, limit int) (*feed.Delivery, error)

// Changes takes events by POST. It answers 200 only when the ledger holds what they
// caused, and those that it could not read.
func Changes(s *feed.Store, read EventReader, log *slog.Logger) http.Handler {
	return push(s, feed.Push, log, func(_ *http.Request, body io.Reader) (*feed.Delivery, error) { return read(body, maxPushedEvents) })
}

// A pushReader's error is the sender's fault, unless it is errLedger.
type pushReader func(r *http.Request, body io.Reader) (*feed.Delivery, error)

var errLedger = errors.New("cannot write to the ledger; send it again")

func push(s *feed.Store, name string, log *slog.Logger, read pushReader) http.Handler {
	failed := func(w http.ResponseWriter, err error) {
		log.Error("cannot store pushed changes", "feed", name, "error", err)
		refuse(w, http.StatusServiceUnavailable, errLedger.Error())
	}
	slots := make(chan struct{}, maxPushes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-r.Context().Done():
			return
		case <-time.After(2 * time.Second):
			refuse(w, http.StatusServiceUnavailable, "too many deliveries at once; send it again")
			return
		}
		// A stalled sender must not keep its slot. Not every writer has deadlines.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(pushTimeout))
		d, status, err := readPush(w, r, read)
		if errors.Is(err, errLedger) {
			failed(w, err)
			return
		}
		if err != nil {
			refuse(w, status, err.Error())
			return
		}
		d.Token = auth.TokenName(r.Context())
		sets, err := s.Apply(r.Context(), name, d)
		if err != nil {
			failed(w, err)
			return
		}
		d.Log(log, name, sets)
		ack := struct {
			Events     int      `json:"events"`
			Sets       []string `json:"sets"`
			Unreadable int      `json:"unreadable"`
		}{Events: d.Events, Unreadable: len(d.Unreadable)}
		for _, set := range sets {
			ack.Sets = append(ack.Sets, set.ID())
		}
		answer(w, http.StatusOK, ack)
	})
}

func readPush(w http.ResponseWriter, r *http.Request, read pushReader) (d *feed.Delivery, status int, err error) {
	body := http.MaxBytesReader(w, r.Body, maxBody)
	switch strings.ToLower(r.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, http.StatusBadRequest, errors.New("the body is not gzip, as Content-Encoding says")
		}
		body = http.MaxBytesReader(w, unzipped, maxBody)
	default:
		return nil, http.StatusUnsupportedMediaType, errors.New("send the body as it is, or with Content-Encoding: gzip")
	}
	d, err = read(r, body)
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) || errors.Is(err, feed.ErrTooMany) {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("send at most %d events and %d MiB at a time", maxPushedEvents, maxBody>>20)
	}
	return d, http.StatusBadRequest, err
}

func refuse(w http.ResponseWriter, status int, why string) {
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	answer(w, status, map[string]string{"error": why})
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// A sender that has gone will send it again.
	if json.MarshalWrite(w, body) == nil {
		_, _ = io.WriteString(w, "\n")
	}
}
