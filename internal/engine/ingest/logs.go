package ingest

import "github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"

// ReduceLogs is [Live.Reduce] for a request of logs. Events with a model's messages
// become facts of their traces, and all other records are dropped. An event that
// cannot be read is counted as Rejected, and its run gets a gap.
func (l *Live) ReduceLogs(body []byte, isJSON bool, token string) (Reduced, error) {
	request, err := tracefile.ReadLogs(body, isJSON)
	if err != nil {
		return Reduced{}, err
	}
	facts, _, err := l.sealer.Compiler.ReduceProto(request.Proto)
	if err != nil {
		return Reduced{}, err
	}
	events, _ := arrivalsOf(facts)
	r := Reduced{Rejected: request.Refused, Cause: request.Cause, arrivals: append(events, unreadable(request.Damaged)...)}
	return r.sentWith(token), nil
}
