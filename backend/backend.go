package backend

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"
)

// ErrSessionExpired is matched by the error of any call that finds its session
// expired or closed. It is final: the session never lives again.
var ErrSessionExpired = errors.New("session expired")

// ErrRefused is matched by an error that trying again cannot mend: the store turns
// the login down, the account lacks a right, or a record is damaged.
var ErrRefused = errors.New("refused by the store")

// Refused makes err match [ErrRefused] too, and keeps its text. It passes nil through.
func Refused(err error) error {
	if err == nil {
		return nil
	}
	return refusal{err}
}

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrRefused} }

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
	// Loss, if set, is why the client needs a new session.
	Loss *Loss
	// Scratch says that the session takes only names that nobody has used, as a
	// check of the store does. No [Recovery] holds it up, and its lease does not
	// lengthen one.
	Scratch bool
}

// OpenResult is a new session.
type OpenResult struct {
	Session Session
	// Abilities keeps the session's optional interfaces within reach when a decorator
	// replaces Session. A backend sets it with [AbilitiesOf], and callers read it through
	// [OpenResult.Offered].
	Abilities Abilities
	// Remaining is as in [KeepAliveResult].
	Remaining time.Duration
	// MaxRenewInterval, if positive, asks for keep-alives at least this often.
	MaxRenewInterval time.Duration
	// FullBatch, if positive, says that a call gains little from more names than
	// this. That many acquires or releases then leave at once, even beside a call
	// in flight, so that the store and the client work at the same time.
	FullBatch int
	// PollPerName is for a store whose hints miss nothing between [HintsOn] and [HintsOff], not even an
	// expiry, and that reads each name apart. A client with many names then polls once in this time for each.
	PollPerName time.Duration
	// Recovers says that the backend acts on a [Loss], and reports each [Recovery].
	// Otherwise a client that finds a loss waits for one lease by itself.
	Recovers bool
	Recovery Recovery
}

// HoldersRequest names the leases to read.
type HoldersRequest struct {
	Names []string
	// Metadata asks for each holder's metadata, which may cost a further read.
	Metadata bool
	// LastTokens asks for [HoldersResult.LastTokens].
	LastTokens bool
	// Queues asks for [HoldersResult.Queues].
	Queues bool
}

// HoldersResult says who holds the names.
type HoldersResult struct {
	// Holders has an entry for each name that a live session holds.
	Holders map[string]Holder
	// Damaged has an entry for each name whose record cannot be understood.
	Damaged map[string]error
	// LastTokens has an entry for each name that is not damaged, if asked for.
	LastTokens LastTokens
	// Queues has an entry for each name with a live ticket, if asked for. See [Queuer].
	Queues map[string][]Entry
}

// LastTokens has the token of the latest grant of some names, held or not, and 0
// for a name that has no record. A store that keeps nothing of a free name leaves
// it empty. A token below one that was granted shows that writes were lost.
type LastTokens map[string]int64

// Holder is the live session that holds a lease.
type Holder struct {
	Session string
	Token   int64
	// Remaining is the time after which the lease is free unless it is
	// renewed. It is zero if the store cannot tell.
	Remaining time.Duration
	// Metadata may be nil unless it was asked for.
	Metadata map[string]string
	// Since is when the grant was made, if Metadata was asked for or this is a listing. A store whose
	// tokens are the time need not tell.
	Since time.Time
	// Silent says that the holder's release may send no hint although others' do, so
	// that a waiter must poll.
	Silent bool
	// Shared says that the name has shares, and that this stands for them all. Its
	// session is no client's, and its token means nothing.
	Shared bool
}

// MembersRequest names the groups to read. Besides the characters of a lease
// name, a group's name may hold '@' and '+'.
type MembersRequest struct {
	Groups []string
	// Sessions asks for [MembersResult.Sessions].
	Sessions bool
}

// MembersResult lists live members.
type MembersResult struct {
	// Members has an entry for each group with a live member, in any order.
	Members map[string][]Member
	// Sessions describes those members by id, if asked for. A store may leave out one
	// that has no metadata. It is nil if the store cannot tell.
	Sessions map[string]SessionInfo
}

// SessionIDs lists each member once.
func (r MembersResult) SessionIDs() (ids []string) {
	for _, members := range r.Members {
		for _, member := range members {
			ids = append(ids, member.Session)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Member is a live session in a group.
type Member struct {
	Session string
	// Remaining is the time after which the membership ends unless it is
	// renewed. It is zero if the store cannot tell.
	Remaining time.Duration
}
