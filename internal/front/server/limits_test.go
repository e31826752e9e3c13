package server_test

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/front/server"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// startWithLimits serves within the test's process.
func startWithLimits(t testing.TB, stall time.Duration, memory int) *servetest.Server {
	a := must(app.Open(t.TempDir(), "--otlp-http=127.0.0.1:0", "--otlp-grpc=off", "--listen=127.0.0.1:0", "--datahub=none"))
	run, otlp, link, err := server.OpenWithLimits(t.Context(), must(a.Server(t.Context(), slog.New(slog.DiscardHandler))), stall, memory)
	check(t, err)
	ended := make(chan error)
	go func() { ended <- run() }()
	t.Cleanup(func() {
		check(t, <-ended)
		check(t, a.Close())
	})
	api, _, _ := strings.Cut(link, "/sign-in")
	return &servetest.Server{OTLPHTTP: "http://" + otlp, OTLPGRPC: otlp, API: api, Link: link}
}

func TestStalledClientsHoldLittle(t *testing.T) {
	t.Parallel()
	const clients, each = 200, 4 << 10
	s := startWithLimits(t, time.Minute, 2<<20)
	for range clients {
		begin(t, s, tracefile.MaxRequest, []byte{10})
	}
	servetest.Eventually(t, "all are being read", func() bool { return metric(t, s, "request_memory_bytes") == clients*each })
	s.Send(t, newBody())
}

func TestSlowClientsAreToldWhy(t *testing.T) {
	t.Parallel()
	s := startWithLimits(t, time.Second, 64<<20)
	// Having sent much does not buy a long stall, and a steady trickle is no better.
	stalled, trickling := begin(t, s, 4<<20, make([]byte, 2<<20)), begin(t, s, 1<<20, nil)
	go func() {
		for err := error(nil); err == nil; time.Sleep(50 * time.Millisecond) {
			_, err = trickling.Write([]byte{0})
		}
	}()
	headless := must(net.Dial("tcp", s.OTLPGRPC))
	defer headless.Close()
	must(headless.Write([]byte("POST /v1/traces HTTP/1.1\r\nHost: local")))
	conn := dial(t, s.OTLPGRPC)
	silent := must(conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, exportMethod, grpc.ForceCodec(rawCodec{})))
	check(t, export(t.Context(), conn, newRun()))

	// A client that is slow and steady takes longer than the stall, and is served.
	body := padded(newBody(), 3<<20)
	steady := begin(t, s, len(body), nil)
	for at := 0; at < len(body); at += len(body) / 32 {
		time.Sleep(50 * time.Millisecond)
		must(steady.Write(body[at : at+len(body)/32]))
	}
	wantAnswer(t, answerOn(t, steady), http.StatusOK, "")

	wantRefusal(t, answerOn(t, stalled), http.StatusRequestTimeout, "too slowly")
	wantRefusal(t, answerOn(t, trickling), http.StatusRequestTimeout, "too slowly")
	wantCode(t, silent.RecvMsg(nil), codes.DeadlineExceeded, "too slowly")
	check(t, headless.SetDeadline(time.Now().Add(30*time.Second)))
	if _, err := io.ReadAll(headless); err != nil {
		t.Errorf("a connection that stalled in its headers was not closed: %v", err)
	}
	if held := metric(t, s, "request_memory_bytes"); held != 0 {
		t.Errorf("%v bytes are still held", held)
	}
}

func TestLargeRequestsLeaveRoomForSmallOnes(t *testing.T) {
	t.Parallel()
	const size = 8 << 20
	s, large := startWithLimits(t, time.Minute, 2*size), padded(newBody(), size)
	holder := begin(t, s, size, large[:size-1])
	servetest.Eventually(t, "it is being read", func() bool { return metric(t, s, "request_memory_bytes") == size })
	wantRefusal(t, s.Post(t, large), http.StatusServiceUnavailable, "memory")
	wantRefusal(t, s.Post(t, tracetest.Gzip(large), "Content-Encoding", "gzip"), http.StatusServiceUnavailable, "memory")
	wantCode(t, invoke(t.Context(), dial(t, s.OTLPGRPC), exportMethod, large), codes.Unavailable, "memory")
	s.Send(t, newBody())
	must(holder.Write(large[size-1:]))
	wantAnswer(t, answerOn(t, holder), http.StatusOK, "")
	s.Send(t, large)
}

func TestStalledSendersLoseTheirTurn(t *testing.T) {
	t.Parallel()
	const sent = 200 << 10
	s, clients := startWithLimits(t, time.Minute, 160<<20), 3*runtime.GOMAXPROCS(0)
	for range clients {
		begin(t, s, 1<<20, make([]byte, sent))
	}
	servetest.Eventually(t, "all are being read", func() bool { return int(metric(t, s, "request_memory_bytes")) > clients*sent })
	s.Send(t, padded(newBody(), 1<<20))
}

// FuzzGRPCFraming sends any stream in place of a gRPC message.
func FuzzGRPCFraming(f *testing.F) {
	s := startWithLimits(f, time.Minute, 160<<20)
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	f.Cleanup(transport.CloseIdleConnections)
	empty := tracetest.Gzip(nil)
	f.Add(append([]byte{1, 0, 0, 0, byte(len(empty))}, empty...), true)
	for _, seed := range []string{"", "\x00\x00", "\x00\x00\x00\x00\x00", "\x00\x00\x00\x00\x00\x00", "\x00\x00\x00\x00\x09\n\x00", "\x01\x00\x00\x00\x02\n\x00", "\x02\x00\x00\x00\x00"} {
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, stream []byte, gzip bool) {
		request := must(http.NewRequest(http.MethodPost, s.OTLPHTTP+exportMethod, bytes.NewReader(stream)))
		request.Header.Set("Content-Type", "application/grpc")
		if gzip {
			request.Header.Set("Grpc-Encoding", "gzip")
		}
		response, err := transport.RoundTrip(request)
		check(t, err)
		defer response.Body.Close()
		must(io.ReadAll(response.Body))
		framed := len(stream) >= 5 && (stream[0] == 0 || stream[0] == 1 && gzip) &&
			int(stream[1])<<24|int(stream[2])<<16|int(stream[3])<<8|int(stream[4]) == len(stream)-5
		switch code := response.Header.Get("Grpc-Status") + response.Trailer.Get("Grpc-Status"); {
		case code == "0" && framed, code == "3", code == "8":
		default:
			t.Errorf("the status is %q", code)
		}
	})
}
