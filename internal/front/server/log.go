package server

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// transportLog takes the messages of net/http. Others than these can quote what
// a client sent.
type transportLog struct{ *server }

func (t transportLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	for _, safe := range []string{"http: TLS handshake error", "http: Accept error", "http: panic", "http2: panic"} {
		if strings.HasPrefix(text, safe) {
			t.complain(slog.LevelWarn, safe, "a connection failed", "error", text)
		}
	}
	return len(line), nil
}

// complaints keep a flood of like failures from flooding the log.
type complaints struct {
	mu     sync.Mutex
	byKind map[string]*complaint
}

type complaint struct {
	logged  time.Time
	omitted int
}

// complain logs at most one message of a kind in ten seconds.
func (s *server) complain(level slog.Level, kind, message string, attributes ...any) {
	s.complaints.mu.Lock()
	if s.complaints.byKind == nil {
		s.complaints.byKind = map[string]*complaint{}
	}
	c := cmp.Or(s.complaints.byKind[kind], new(complaint))
	s.complaints.byKind[kind] = c
	if time.Since(c.logged) < 10*time.Second {
		c.omitted++
		level = slog.LevelDebug
	} else {
		if c.omitted > 0 {
			attributes = append(attributes, "more_like_it", c.omitted)
		}
		*c = complaint{logged: time.Now()}
	}
	s.complaints.mu.Unlock()
	s.log.Log(context.Background(), level, message, attributes...)
}
