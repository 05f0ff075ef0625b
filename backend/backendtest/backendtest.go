// Package backendtest checks a backend against the contract of package backend.
// A backend's tests make one call, to [Run], and if it acts on a [backend.Loss],
// another to [RunRecovery].
//
// The checks judge by the times at which calls were sent and answered, so a slow
// machine does not fail them: one that was too slow to tell is run again with a
// longer lease. Timing is only ever an excuse for a lease that ended late or was
// not renewed in time, never for two holders.
//
// # What it cannot see
//
// Some rules show only under faults or from inside the store, and are for a
// backend's own tests: that grants and state survive a restart, that a keep-alive
// neither waits for a blocked call nor succeeds in part, that a frozen client
// holds no lock, that damaged records are reported, that Close leaves no
// goroutine or connection, and that no error holds a password. Races are provoked
// here, but only a backend's own tests can force a particular interleaving.
package backendtest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

// Option configures [Run].
type Option func(*settings)

type settings struct {
	lease   time.Duration
	slack   time.Duration
	abandon func(backend.Session)
	batch   int

	clockTokens bool
	// These are set for the checks of RunRecovery.
	connect func() backend.Backend
	forget  func()
}

// WithLeaseDuration sets the lease of the sessions whose expiry is awaited. The
// default is one second, and the suite takes about two leases more than its calls
// do. Other sessions ask for a minute, and the store must give them some seconds.
func WithLeaseDuration(d time.Duration) Option {
	return func(s *settings) { s.lease = d }
}

// WithExpirySlack says how long after its lease a session may linger, as on a
// store that expires sessions on a tick.
func WithExpirySlack(d time.Duration) Option {
	return func(s *settings) { s.slack = d }
}

// WithAbandon is for a store whose driver keeps a session alive by itself. The
// function cuts one session off from the store for good, without closing it, so
// that it expires. Calls on it must then fail, but with any error.
func WithAbandon(abandon func(backend.Session)) Option {
	return func(s *settings) { s.abandon = abandon }
}

// WithLargeBatch sets how many names the largest batch has, for a store that writes each
// name by itself. The default is 1,024, which is the most that a client sends.
func WithLargeBatch(names int) Option {
	return func(s *settings) { s.batch = names }
}

// WithClockTokens says that the store's tokens follow its clock, which must be within
// a few minutes of this host's.
func WithClockTokens() Option {
	return func(s *settings) { s.clockTokens = true }
}

// Run runs each check as a subtest, and skips those of the optional interfaces
// that the backend lacks. It finds those of a session with [backend.OpenResult.Offered].
//
// It calls newBackend once for each check, with that check's t, on which it must
// not call Parallel. About a dozen checks run at once, with up to 50 sessions in
// all. Their backends may share a store, and the store may hold other data: each
// check uses names of its own, which begin with "bt-". What outlives a session,
// such as tokens and state, is left behind.
func Run(t *testing.T, newBackend func(t *testing.T) backend.Backend, opts ...Option) {
	t.Helper()
	cfg := newSettings(opts)
	if cfg.lease <= 0 || cfg.slack < 0 {
		t.Fatalf("backendtest: the lease (%v) must be positive and the slack (%v) not negative", cfg.lease, cfg.slack)
	}
	if cfg.batch <= 0 {
		t.Fatalf("backendtest: the large batch (%d) must be positive", cfg.batch)
	}
	run := func(c check) {
		t.Run(c.name, func(t *testing.T) {
			switch err := c.judge(t.Context(), newBackend(t), cfg, t.Logf); {
			case errors.Is(err, errNotOffered):
				t.Skip(err)
			case err != nil:
				t.Error(err)
			}
		})
	}
	// Parallel subtests are limited to the number of processors, but these mostly wait.
	var running sync.WaitGroup
	for _, c := range waitingChecks {
		running.Go(func() { run(c) })
	}
	turns := make(chan struct{}, 3)
	for _, c := range promptChecks {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			run(c)
		})
	}
	running.Wait()
}

func newSettings(opts []Option) settings {
	cfg := settings{lease: time.Second, batch: 1024}
	for _, opt := range opts {
		if opt != nil {
			opt(&cfg)
		}
	}
	return cfg
}

type check struct {
	name string
	body func(*trial)
}

const maxTrials = 4

// judge tries the check until a trial is conclusive, doubling the lease each time.
func (c check) judge(ctx context.Context, store backend.Backend, cfg settings, logf func(string, ...any)) error {
	for n := 1; ; n++ {
		err := runTrial(ctx, store, cfg, c.body)
		if !errors.Is(err, errTooSlow) || n == maxTrials {
			return err
		}
		cfg.lease *= 2
		logf("trying again with a lease of %v: %v", cfg.lease, err)
	}
}

var waitingChecks = []check{
	{"ExpiryFreesLeases", expiryFreesLeases},
	{"ExpiryEndsMemberships", expiryEndsMemberships},
	{"ExpiryIsFinal", expiryIsFinal},
	{"KeepAliveExtends", keepAliveExtends},
	{"KeepAliveRevivesNothing", keepAliveRevivesNothing},
	{"GrantOutlastsKeepAlives", grantOutlastsKeepAlives},
	{"TakeoverRacesKeepAlive", takeoverRacesKeepAlive},
	{"StateAfterExpiry", stateAfterExpiry},
	{"ListAfterExpiry", listAfterExpiry},
	{"HintsReportReleases", hintsReportReleases},
	{"ReservationRunsOut", reservationRunsOut},
	{"QueueDeadTickets", deadTicketsRunOutTogether},
	{"QueueShareRunsOut", shareRunsOut},
	{"QueueHints", hintsWakeOnlyTheNext},
	{"ControlHints", controlHints},
}

var promptChecks = []check{
	{"LargeBatches", largeBatches},
	{"OneWinnerOfNewNames", oneWinnerOfNewNames},
	{"ExclusionUnderChurn", exclusionUnderChurn},
	{"OneSessionManyCallers", oneSessionManyCallers},
	{"ValidOptions", validOptions},
	{"SessionIDsAreNew", sessionIDsAreNew},
	{"Metadata", metadataIsKept},
	{"EmptyRequests", emptyRequests},
	{"EndedContext", endedContext},
	{"CloseFreesAll", closeFreesAll},
	{"CloseIsFinal", closeIsFinal},
	{"HeldByAnother", heldByAnother},
	{"RepeatedAcquire", repeatedAcquire},
	{"AnswersInOrder", answersInOrder},
	{"TokensRise", tokensRise},
	{"ReleaseNeedsToken", releaseNeedsToken},
	{"ReleaseNeedsOwner", releaseNeedsOwner},
	{"KeepAliveListsAll", keepAliveListsAll},
	{"NamesAreBytes", namesAreBytes},
	{"Membership", membership},
	{"GroupNames", groupNames},
	{"StateValues", stateValues},
	{"StateStampOrder", stateStampOrder},
	{"StateNeedsLease", stateNeedsLease},
	{"StateHandover", stateHandover},
	{"List", list},
	{"ListStates", listStates},
	{"Break", breakByToken},
	{"Reservation", reservation},
	{"ReleaseFindsLoss", releaseFindsLoss},
	{"RepeatedReleaseIsNoLoss", repeatedReleaseIsNoLoss},
	{"LastTokens", lastTokens},
	{"StateCompareAndSet", stateCompareAndSet},
	{"StateBatches", stateBatches},
	{"StateBatchRefusals", stateBatchRefusals},
	{"QueueOrder", queueKeepsOrder},
	{"QueueTicketsLeave", ticketsLeave},
	{"QueueReadersAndWriters", readersAndWriters},
	{"QueueLimits", sharesKeepTheirLimit},
	{"QueueTokensFollowTheClock", shareTokensFollowTheClock},
	{"QueueChurn", sharesUnderChurn},
	{"QueueListAndBreak", sharesAreListedAndBroken},
	{"ControlsCompareAndSet", controlsCompareAndSet},
	{"ControlsHaveOneWinner", controlsHaveOneWinner},
	{"StateIsDeleted", stateIsDeleted},
}
