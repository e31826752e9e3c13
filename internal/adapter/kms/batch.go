package kms

import "sync"

const (
	// With two requests under way, one batch gathers while the other is signed.
	maxRequests = 2
	maxBatch    = 256
	// batchBytes is the size at which a batch takes no further message.
	batchBytes = 1 << 20
)

// A batcher sends a message at once if it can, and otherwise with all that have come
// meanwhile. So a lone signature waits for no timer.
type batcher struct {
	send func(messages [][]byte) (signatures [][]byte, err error)

	mu      sync.Mutex
	waiting []*call
	senders int
}

type call struct {
	message, signature []byte
	done               chan error
}

func (b *batcher) sign(message []byte) ([]byte, error) {
	c := &call{message: message, done: make(chan error, 1)}
	b.mu.Lock()
	b.waiting = append(b.waiting, c)
	if b.senders < maxRequests {
		b.senders++
		go b.drain()
	}
	b.mu.Unlock()
	err := <-c.done
	return c.signature, err
}

func (b *batcher) drain() {
	for batch := b.take(); len(batch) > 0; batch = b.take() {
		messages := make([][]byte, len(batch))
		for i, c := range batch {
			messages[i] = c.message
		}
		signatures, err := b.send(messages)
		for i, c := range batch {
			if err == nil {
				c.signature = signatures[i]
			}
			c.done <- err
		}
	}
}

// take returns the next batch. If there is none, its caller no longer counts as a sender.
func (b *batcher) take() []*call {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, size := 0, 0
	for n < min(len(b.waiting), maxBatch) && size < batchBytes {
		size += len(b.waiting[n].message)
		n++
	}
	if n == 0 {
		b.senders--
	}
	batch := b.waiting[:n:n]
	b.waiting = b.waiting[n:]
	return batch
}
