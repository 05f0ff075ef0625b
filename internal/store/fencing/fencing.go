// Package fencing joins the library's terms to the backends' fences, neither of which
// may import the other.
package fencing

import (
	"context"
	"errors"
)

// ErrTermExpired is simba.ErrTermExpired.
var ErrTermExpired = errors.New("term expired")

// ErrSharedTerm is simba.ErrSharedTerm.
var ErrSharedTerm = errors.New("this needs an exclusive term, not a shared one")

// Term is what a fence needs of a *simba.Term beyond its public methods.
type Term interface {
	Token() int64
	SessionID() string
	Shared() bool
	// Disown ends the term as taken over.
	Disown()
}

type key struct{}

// With makes the context of a term carry it. So it is found through any type that embeds the term.
func With(ctx context.Context, term Term) context.Context {
	return context.WithValue(ctx, key{}, term)
}

// Behind finds the library's term behind a user's value. A fake has none.
func Behind(public interface{ Token() int64 }) (Term, bool) {
	living, is := public.(interface{ Context() context.Context })
	if !is {
		return nil, false
	}
	term, found := living.Context().Value(key{}).(Term)
	return term, found && term.Token() == public.Token()
}
