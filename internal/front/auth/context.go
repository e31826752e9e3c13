package auth

import "context"

type tokenNameKey struct{}

// WithTokenName returns a context for a request that the named token let in.
func WithTokenName(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, tokenNameKey{}, name)
}

// TokenName returns the name of the token that let an API call in. It is empty if a
// session of the console did.
func TokenName(ctx context.Context) string {
	name, _ := ctx.Value(tokenNameKey{}).(string)
	return name
}
