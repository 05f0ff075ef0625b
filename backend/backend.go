package backend

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// ErrSessionExpired is matched by the error of any call that finds its session
// expired or closed. It is final: the session never lives again.
var ErrSessionExpired = errors.New("session expired")

// Backend is a store of sessions, leases and group memberships.
type Backend interface {
	// OpenSession starts a session with an id that was never used before. It
	// creates what the store lacks, such as tables. The context limits the
	// call, not the session.
	OpenSession(ctx context.Context, req OpenRequest) (OpenResult, error)

	// Holders reads who holds each name. It needs no session and writes nothing.
	Holders(ctx context.Context, req HoldersRequest) (HoldersResult, error)

	// Members reads the live members of each group. It needs no session and
	// writes nothing.
	Members(ctx context.Context, req MembersRequest) (MembersResult, error)
}

// Validator is a [Backend] whose constructor can be given bad options.
type Validator interface {
	// Validate says what is wrong with the options, without calling the store.
	Validate() error
}

// OpenRequest describes a new session.
type OpenRequest struct {
	// LeaseDuration is how long the session lives after each keep-alive.
	LeaseDuration time.Duration
	// Metadata tells others who this is. It takes at most [MaxMetadataBytes]
	// as [EncodeMetadata] writes it.
	Metadata map[string]string
	// Notify receives the session's hints until it is closed. It returns
	// quickly, and may be called from any goroutine, also from within a method
	// of the session. It may be nil.
	Notify func(Hint)
	// Logger takes warnings about the store's set-up. It may be nil.
	Logger *slog.Logger
}

// OpenResult is a new session.
type OpenResult struct {
	Session Session
	// Remaining is as in [KeepAliveResult].
	Remaining time.Duration
	// MaxRenewInterval, if positive, asks for keep-alives at least this often.
	MaxRenewInterval time.Duration
	// FullBatch, if positive, says that a call gains little from more names than
	// this. That many acquires or releases then leave at once, even beside a call
	// in flight, so that the store and the client work at the same time.
	FullBatch int
}

// HoldersRequest names the leases to read.
type HoldersRequest struct {
	Names []string
	// Metadata asks for each holder's metadata, which may cost a further read.
	Metadata bool
}

// HoldersResult says who holds the names.
type HoldersResult struct {
	// Holders has an entry for each name that a live session holds.
	Holders map[string]Holder
	// Damaged has an entry for each name whose record cannot be understood.
	Damaged map[string]error
}

// Holder is the live session that holds a lease.
type Holder struct {
	Session string
	Token   int64
	// Remaining is the time after which the lease is free unless it is
	// renewed. It is zero if the store cannot tell.
	Remaining time.Duration
	// Metadata may be nil unless it was asked for.
	Metadata map[string]string
}

// MembersRequest names the groups to read. Besides the characters of a lease
// name, a group's name may hold '@' and '+'.
type MembersRequest struct {
	Groups []string
}

// MembersResult lists live members.
type MembersResult struct {
	// Members has an entry for each group with a live member, in any order.
	Members map[string][]Member
}

// Member is a live session in a group.
type Member struct {
	Session string
	// Remaining is the time after which the membership ends unless it is
	// renewed. It is zero if the store cannot tell.
	Remaining time.Duration
}
