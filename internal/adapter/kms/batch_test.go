package kms

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestMessagesThatWaitShareARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sizes, answer := make(chan int, 1000), make(chan struct{})
		b := &batcher{send: func(messages [][]byte) ([][]byte, error) {
			sizes <- len(messages)
			<-answer
			return messages, nil
		}}
		var signing sync.WaitGroup
		for i := range maxRequests + maxBatch + 10 {
			signing.Go(func() {
				signature, err := b.sign(fmt.Append(nil, i))
				assert.NoError(t, err)
				assert.Equal(t, fmt.Sprint(i), string(signature))
			})
			synctest.Wait()
		}
		close(answer)
		signing.Wait()
		assert.Len(t, sizes, maxRequests+2)
		assert.ElementsMatch(t, []int{1, 1, maxBatch, 10}, []int{<-sizes, <-sizes, <-sizes, <-sizes})
	})
}
