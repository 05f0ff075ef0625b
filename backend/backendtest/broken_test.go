package backendtest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/memstore"
)

type (
	keepAliveCall = func(backend.KeepAliveRequest) (backend.KeepAliveResult, error)
	acquireCall   = func(backend.AcquireRequest) (backend.AcquireResult, error)
	releaseCall   = func(backend.ReleaseRequest) (backend.ReleaseResult, error)
)

func opening(change func(*backend.OpenRequest)) faults { return faults{open: change} }

func askingFor(change func(s *faultySession, names []string) []string) faults {
	return faults{acquire: func(s *faultySession, req backend.AcquireRequest, next acquireCall) (backend.AcquireResult, error) {
		return next(backend.AcquireRequest{Names: change(s, req.Names)})
	}}
}

func answering(change func(*backend.Answer)) faults {
	return faults{acquire: func(_ *faultySession, req backend.AcquireRequest, next acquireCall) (backend.AcquireResult, error) {
		res, err := next(req)
		for i := range res.Answers {
			change(&res.Answers[i])
		}
		return res, err
	}}
}

func renewing(change func(backend.KeepAliveRequest, *backend.KeepAliveResult, *error)) faults {
	return faults{keepAlive: func(_ *faultySession, req backend.KeepAliveRequest, next keepAliveCall) (backend.KeepAliveResult, error) {
		res, err := next(req)
		change(req, &res, &err)
		return res, err
	}}
}

func releasing(first func(*faultySession, backend.Lease)) faults {
	return faults{release: func(s *faultySession, req backend.ReleaseRequest, next releaseCall) (backend.ReleaseResult, error) {
		for _, lease := range req.Leases {
			first(s, lease)
		}
		return next(req)
	}}
}

func writing(change func(*faultySession, *backend.WriteStateRequest)) faults {
	return faults{write: change}
}

func lapsing(f faults) faults {
	f.cfg.ExpireUnlisted = true
	return f
}

var background = context.Background()

// brokenBackends each break one rule, for the check to catch in the words given.
var brokenBackends = []struct {
	fault, check, says string
	faults
}{
	{"expires early", "ExpiryFreesLeases", "has a Remaining of",
		opening(func(req *backend.OpenRequest) { req.LeaseDuration = req.LeaseDuration * 9 / 10 })},
	{"expires early and gives no Remaining", "ExpiryFreesLeases", "before the Remaining", faults{
		open:    func(req *backend.OpenRequest) { req.LeaseDuration = req.LeaseDuration * 9 / 10 },
		acquire: answering(func(a *backend.Answer) { a.Holder.Remaining = 0 }).acquire,
	}},
	{"never expires", "ExpiryFreesLeases", "still there", faults{
		open:    func(req *backend.OpenRequest) { req.LeaseDuration = time.Hour },
		acquire: answering(func(a *backend.Answer) { a.Holder.Remaining = 0 }).acquire,
	}},
	{"overstates Remaining", "ExpiryEndsMemberships", "has a Remaining of",
		renewing(func(_ backend.KeepAliveRequest, res *backend.KeepAliveResult, _ *error) { res.Remaining *= 2 })},
	{"renews an expired session", "ExpiryIsFinal", "KeepAlive of a session that is over",
		renewing(func(_ backend.KeepAliveRequest, _ *backend.KeepAliveResult, err *error) { *err = nil })},
	{"lists only the leases asked for", "KeepAliveListsAll", "the leases that KeepAlive lists",
		renewing(func(req backend.KeepAliveRequest, res *backend.KeepAliveResult, _ *error) {
			res.Leases = slices.DeleteFunc(res.Leases, func(l backend.Lease) bool { return !slices.Contains(req.Names, l.Name) })
		})},
	{"renews one page of leases", "LargeBatches", "the leases that KeepAlive lists",
		renewing(func(_ backend.KeepAliveRequest, res *backend.KeepAliveResult, _ *error) {
			res.Leases = res.Leases[:min(1000, len(res.Leases))]
		})},
	{"does not extend memberships", "KeepAliveExtends", "the groups that KeepAlive lists", lapsing(faults{
		keepAlive: func(_ *faultySession, req backend.KeepAliveRequest, next keepAliveCall) (backend.KeepAliveResult, error) {
			return next(backend.KeepAliveRequest{Names: req.Names})
		}})},
	{"revives a lapsed lease", "KeepAliveRevivesNothing", "an unlisted lease", lapsing(faults{
		keepAlive: func(s *faultySession, req backend.KeepAliveRequest, next keepAliveCall) (backend.KeepAliveResult, error) {
			_, _ = s.Acquire(background, backend.AcquireRequest{Names: req.Names})
			return next(req)
		}})},
	{"checks a session and then extends it", "TakeoverRacesKeepAlive", "both won", faults{keepAlive: checkThenExtend}},
	{"does not extend what it already granted", "GrantOutlastsKeepAlives", "again", lapsing(faults{acquire: grantWithoutExtending})},
	{"checks a name and then takes it", "OneWinnerOfNewNames", "want Held", askingFor(checkThenTake)},
	{"repeats tokens under contention", "ExclusionUnderChurn", "token 1 after token 1", answering(func(a *backend.Answer) { a.Token = 1 })},
	{"folds case", "NamesAreBytes", "was not Granted",
		askingFor(func(_ *faultySession, names []string) []string {
			return strings.Fields(strings.ToLower(strings.Join(names, " ")))
		})},
	{"answers in sorted order", "AnswersInOrder", "the outcomes",
		askingFor(func(_ *faultySession, names []string) []string { return slices.Sorted(slices.Values(names)) })},
	{"sorts the request in place", "AnswersInOrder", "changed its request",
		askingFor(func(_ *faultySession, names []string) []string { slices.Sort(names); return names })},
	{"repeats tokens", "TokensRise", "token 1 after token 1", answering(func(a *backend.Answer) { a.Token = 1 })},
	{"calls a repeat a new grant", "RepeatedAcquire", "want AlreadyGranted",
		answering(func(a *backend.Answer) { a.Outcome = backend.Granted })},
	{"releases without the token", "ReleaseNeedsToken", "with another token",
		releasing(func(s *faultySession, lease backend.Lease) { s.store.free(s.store.current(lease.Name)) })},
	{"releases for another session", "ReleaseNeedsOwner", "another session's Release",
		releasing(func(s *faultySession, lease backend.Lease) { s.store.free(lease) })},
	{"leaves leases to expire on Close", "CloseFreesAll", "Holders after Close", faults{noClose: true}},
	{"ignores Leave", "Membership", "after Leave", faults{noLeave: true}},
	{"reuses session ids", "SessionIDsAreNew", "used before", faults{cfg: memstore.Config{NewID: func() string { return "one" }}}},
	{"loses metadata", "Metadata", "metadata", opening(func(req *backend.OpenRequest) { req.Metadata = nil })},
	{"promises hints and sends none", "HintsReportReleases", "no hint came", opening(func(req *backend.OpenRequest) {
		if req.Notify != nil {
			req.Notify(backend.Hint{Kind: backend.HintsOn})
			req.Notify = nil
		}
	})},
	{"writes state with any token", "StateNeedsLease", "a token above",
		writing(func(s *faultySession, req *backend.WriteStateRequest) {
			req.State.Stamp.Token = s.store.current(req.Name).Token
		})},
	{"keeps sequence numbers as floats", "StateStampOrder", "lower sequence number",
		writing(func(_ *faultySession, req *backend.WriteStateRequest) {
			req.State.Stamp.Seq = int64(float64(req.State.Stamp.Seq))
		})},
	{"cuts a value at a zero byte", "StateValues", "the value after a write",
		writing(func(_ *faultySession, req *backend.WriteStateRequest) {
			req.State.Value, _, _ = bytes.Cut(req.State.Value, []byte{0})
		})},
	{"reads state from behind", "StateHandover", "that a new holder read", faults{read: readBehind}},
	{"lists by pattern", "List", "the listed holders", faults{list: listByPattern}},
	{"ignores what a write replaces", "StateCompareAndSet", "want a conflict",
		faults{write: func(_ *faultySession, req *backend.WriteStateRequest) { req.Replaces = nil }}},
	{"finds no loss at a release", "ReleaseFindsLoss", "calls lost",
		answeringReleases(func(_ backend.Lease, res *backend.ReleaseResult) { res.Lost = nil })},
	{"takes a repeated release for a loss", "RepeatedReleaseIsNoLoss", "calls lost",
		answeringReleases(func(lease backend.Lease, res *backend.ReleaseResult) { res.Lost = []string{lease.Name} })},
	{"gives no last tokens with a keep-alive", "LastTokens", "that KeepAlive gives",
		renewing(func(_ backend.KeepAliveRequest, res *backend.KeepAliveResult, _ *error) { res.LastTokens = nil })},
	{"lets anyone end a reservation", "Reservation", "the holder of a reserved name", faults{release: breakAndRelease}},
	{"ends a reservation early", "ReservationRunsOut", "before the holder's deadline", askingFor(func(s *faultySession, names []string) []string {
		s.store.free(s.store.current(names[0]))
		return names
	})},
	{"breaks without the token", "Break", "with another token",
		faults{breakOne: func(f *faultyStore, lease *backend.Lease) { *lease = f.current(lease.Name) }}},
}

func answeringReleases(change func(backend.Lease, *backend.ReleaseResult)) faults {
	return faults{release: func(_ *faultySession, req backend.ReleaseRequest, next releaseCall) (backend.ReleaseResult, error) {
		res, err := next(req)
		change(req.Leases[0], &res)
		return res, err
	}}
}

func breakAndRelease(s *faultySession, req backend.ReleaseRequest, next releaseCall) (backend.ReleaseResult, error) {
	s.store.free(req.Leases[0])
	return next(req)
}

func checkThenExtend(s *faultySession, req backend.KeepAliveRequest, next keepAliveCall) (backend.KeepAliveResult, error) {
	seen := s.store.current(req.Names[0])
	time.Sleep(time.Millisecond)
	res, err := next(req)
	if errors.Is(err, backend.ErrSessionExpired) && seen.Token != 0 {
		return backend.KeepAliveResult{Remaining: s.lease, Leases: []backend.Lease{seen}}, nil
	}
	return res, err
}

func checkThenTake(s *faultySession, names []string) []string {
	free := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return s.store.current(name).Token != 0 })
	time.Sleep(time.Millisecond)
	for _, name := range free {
		s.store.free(s.store.current(name))
	}
	return names
}

func grantWithoutExtending(s *faultySession, req backend.AcquireRequest, next acquireCall) (res backend.AcquireResult, err error) {
	own, _ := s.store.Holders(background, backend.HoldersRequest{Names: req.Names})
	for _, name := range req.Names {
		one := backend.AcquireResult{Answers: []backend.Answer{{Outcome: backend.AlreadyGranted, Token: own.Holders[name].Token}}}
		if own.Holders[name].Session != s.ID() {
			if one, err = next(backend.AcquireRequest{Names: []string{name}}); err != nil {
				return res, err
			}
		}
		res.Answers = append(res.Answers, one.Answers...)
	}
	return res, nil
}

func readBehind(_ *faultySession, req backend.ReadStateRequest, next func(backend.ReadStateRequest) (backend.ReadStateResult, error)) (backend.ReadStateResult, error) {
	res, err := next(req)
	res.State.Stamp.Seq--
	return res, err
}

func listByPattern(_ *faultySession, req backend.ListRequest, next func(backend.ListRequest) (backend.ListResult, error)) (backend.ListResult, error) {
	req.Prefix, _, _ = strings.Cut(req.Prefix, "_")
	return next(req)
}
