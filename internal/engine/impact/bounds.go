package impact

import "context"

// maxLinked bounds the runs that a bounded question holds whole, at about a kilobyte each.
const maxLinked = 300_000

// largeQuestions has a place for each large bounded question that may run at once. It is the
// process's, as the memory is.
var largeQuestions = make(chan struct{}, 2)

type boundKey struct{}

// Bounded returns the context for a question that someone asks of a server. One that reads
// many runs waits for its turn, and one that would hold too many at once is refused.
func Bounded(ctx context.Context) context.Context {
	return context.WithValue(ctx, boundKey{}, maxLinked)
}

// checkLinked is for a question that is about to hold so many runs.
func checkLinked(ctx context.Context, runs int) error {
	if most, bounded := ctx.Value(boundKey{}).(int); bounded && runs > most {
		return badInput("%d of the runs are linked to one another, and a server assesses at most %d such runs at once; narrow the window, or ask with the command line", runs, most)
	}
	return nil
}

// A turn is a question's place in largeQuestions.
type turn struct{ taken bool }

func (t *turn) await(ctx context.Context) error {
	if t.taken || ctx.Value(boundKey{}) == nil {
		return nil
	}
	select {
	case largeQuestions <- struct{}{}:
		t.taken = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *turn) end() {
	if t.taken {
		<-largeQuestions
	}
	t.taken = false
}
