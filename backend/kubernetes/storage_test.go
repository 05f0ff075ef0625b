package kubernetes_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/kubernetes"
)

func TestKubectlShowsWhoHoldsAName(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := open(t, s.connect(), longLease)
	for name, object := range map[string]string{"billing.3": "simba.billing.3", "Nightly_Report": "simba--name.nightly-report-56325cd669c3cb284c1745a65de11d1f", "~": "simba--name.7ace431cb61584cb9b8dc7ec08cf38ac"} {
		held := c.win(name)
		equal(t, "the holder of "+object, s.leases()[object].Spec.HolderIdentity, fmt.Sprintf("web-1/%s/%d", c.ID(), held.Token))
		c.release(held)
		equal(t, "the holder after a release", s.leases()[object].Spec.HolderIdentity, "")
	}
}

// These are as the first version wrote them, and must stay readable.
func TestReadsTheStoredFormat(t *testing.T) {
	t.Parallel()
	const id = "0123456789abcdef0123456789abcdef"
	s := newSite(t)
	for _, stored := range []string{
		`{name: simba--session.ID, labels: {simba/store: simba, simba/kind: session, simba/shard: all}, annotations: {simba/lease: 10m0s, simba/metadata: host=a, simba/renewals: "1"}}`,
		`{name: simba--groups.2.ID, labels: {simba/store: simba, simba/kind: groups, simba/shard: "2", session.simba/ID: ""}, annotations: {simba/groups: billing}}`,
		`{name: simba.job, labels: {simba/store: simba, simba/kind: name, simba/use: contested, session.simba/ID: ""}, annotations: {simba/state.run: 7 2 aGk=,
		 simba/record: '{"format":1,"name":"job","token":7,"holder":{"session":"ID","host":"a","since":"2026-01-02T03:04:05Z"},"tickets":[{"s":"ID","id":4,"at":1,"shared":true,"limit":3}]}'}}`,
		`{name: simba--control.ID, labels: {simba/store: simba, simba/kind: control}, annotations: {simba/value: aGk=}}` + "\nspec: {holderIdentity: '9'}",
	} {
		s.admin(http.MethodPost, "", "metadata: "+strings.NewReplacer("ID", id, "\t", "").Replace(stored))
	}
	store := s.connect()
	listed := must[backend.ListResult](t)(store.(backend.Lister).List(t.Context(), backend.ListRequest{Slot: "run", Controls: true}))
	members := must[backend.MembersResult](t)(store.Members(t.Context(), backend.MembersRequest{Groups: []string{"billing"}}))
	holder, state, control := listed.Holders["job"], listed.States["job"], listed.Controls[id]
	equal(t, "what is read",
		fmt.Sprintf("%s %d %d %v %v %v %s %d %s %v", holder.Session, holder.Token, holder.Since.Year(), listed.Sessions[id].Metadata,
			listed.Queues["job"][0].Ticket, state.Stamp, state.Value, control.Version, control.Value, members.SessionIDs()),
		id+" 7 2026 map[host:a] {job 4 true 3 0 false} {7 2} hi 9 hi ["+id+"]")
}

func TestTokensRiseAfterALeaseIsDeleted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	clients, last := []client{open(t, s.connect(), longLease), open(t, s.connect(), longLease)}, int64(0)
	for term := range 12 {
		c := clients[term/3%2]
		held := c.win("job")
		if held.Token <= last {
			t.Fatalf("term %d has the token %d after %d", term, held.Token, last)
		}
		last = held.Token
		if c.release(held); term%2 == 0 {
			s.admin(http.MethodDelete, "simba.job", "")
		}
	}
}

func TestALateCreationGrantsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	opened := false
	m, land := delayed(t, func(req *http.Request) bool { return opened && req.Method == http.MethodPost })
	slow, other := open(t, s.connectThrough(m), longLease), open(t, s.connect(), longLease)
	opened = true
	_, err := slow.Acquire(t.Context(), backend.AcquireRequest{Names: []string{"job"}})
	wantError(t, err, nil)
	between := other.win("job")
	other.release(between)
	s.admin(http.MethodDelete, "simba.job", "")
	equal(t, "the status of the late creation", land(), http.StatusCreated)
	if token := slow.win("job").Token; token <= between.Token {
		t.Errorf("got the token %d after %d", token, between.Token)
	}
}

func TestObjectsRestoredFromABackupMeanAWaitAndHigherTokens(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	connect := func() backend.Backend { return s.connect(kubernetes.WithRecoveryWait(time.Hour)) }
	c := open(t, connect(), longLease)
	c.release(c.win("job"))
	c.keepAlive()
	var backup struct {
		Items []struct{ Metadata, Spec map[string]json.RawMessage }
	}
	check(t, json.Unmarshal(s.admin(http.MethodGet, "", ""), &backup))
	lost := c.win("job")
	s.admin(http.MethodDelete, "", "")
	for _, item := range backup.Items {
		delete(item.Metadata, "resourceVersion")
		s.admin(http.MethodPost, "", string(must[[]byte](t)(json.Marshal(map[string]map[string]json.RawMessage{"metadata": item.Metadata, "spec": item.Spec}))))
	}

	_, err := open(t, connect(), longLease).Acquire(t.Context(), backend.AcquireRequest{Names: []string{"job"}})
	if refusal, ok := errors.AsType[*backend.RecoveringError](err); !ok || refusal.Recovery.Cause != backend.CauseServerChanged {
		t.Fatalf("a new process got the error %v", err)
	}
	_, err = c.KeepAlive(t.Context(), backend.KeepAliveRequest{})
	wantError(t, err, backend.ErrSessionExpired)
	if token := open(t, s.connect(kubernetes.WithRecoveryWait(0)), longLease).win("job").Token; token <= lost.Token {
		t.Errorf("got the token %d after %d", token, lost.Token)
	}
}

func TestSweepLeavesOnlyWhatIsInUseOrNotOurs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	connect := func() backend.Backend {
		return s.connect(kubernetes.WithKeepNames(time.Second), kubernetes.WithClockSkew(0))
	}
	s.admin(http.MethodPost, "", "metadata: {name: my-controller}\nspec: {holderIdentity: old, leaseDurationSeconds: 1, renewTime: '2001-01-01T00:00:00.000000Z'}")
	neighbour := open(t, s.connect(kubernetes.WithPrefix("other")), longLease)
	neighbour.release(neighbour.win("one-off"))
	check(t, neighbour.Close(t.Context()))
	foreign := s.leases()

	live := open(t, connect(), longLease)
	live.win("held")
	check(t, live.Join(t.Context(), backend.MembershipRequest{Groups: []string{"billing"}}))
	kept := live.win("kept")
	check(t, live.write(kept, "checkpoint", []byte("x")))
	live.release(kept, live.win("one-off"), live.win("One_Off"))
	doom(t, connect(), "abandoned", func(c client) error {
		_, err := c.Queuer.Queue(t.Context(), backend.QueueRequest{Tickets: []backend.TicketRequest{
			{Ticket: backend.Ticket{Name: "held", ID: 1}, New: true}, {Ticket: backend.Ticket{Name: "shared", ID: 2, Shared: true}, New: true, Take: true},
		}})
		return errors.Join(err, c.Join(t.Context(), backend.MembershipRequest{Groups: []string{"billing", "other"}}))
	})

	want := append(slices.Collect(maps.Keys(foreign)), "simba--marker", "simba--session."+live.ID(), "simba--groups.2."+live.ID(), "simba.held", "simba.kept")
	slices.Sort(want)
	eventually(t, "short-lived processes to leave only "+strings.Join(want, " "), func() bool {
		check(t, open(t, connect(), longLease).Close(t.Context()))
		left := s.leases()
		return slices.Equal(slices.Sorted(maps.Keys(left)), want) && left["simba.held"].Metadata.Labels["simba/use"] == "held"
	})
	after := s.leases()
	for name, before := range foreign {
		equal(t, "the version of "+name, after[name].Metadata.ResourceVersion, before.Metadata.ResourceVersion)
	}
}

func TestCloseLeavesNoSessionAndNoHolder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := open(t, s.connect(), longLease)
	c.win("job")
	check(t, c.Join(t.Context(), backend.MembershipRequest{Groups: []string{"billing"}}))
	check(t, c.Close(t.Context()))
	_, exists := s.leases()["simba--session."+c.ID()]
	equal(t, "whether the session's Lease exists", exists, false)
	// On a slow machine a close leaves the rest to a sweep, or to the next close.
	eventually(t, "the name and the group to be tidied", func() bool {
		left := s.leases()
		check(t, c.Close(t.Context()))
		return len(left) == 2 && left["simba.job"].Spec.HolderIdentity == ""
	})
}

func TestALeaseThatIsNotOursOrDamagedFailsOnlyItsName(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	store := s.connect()
	c := open(t, store, longLease)
	s.admin(http.MethodPost, "", "metadata: {name: simba.foreign}\nspec: {holderIdentity: client-go}")
	for name, record := range map[string]string{"garbled": "{", "newer": `{\"format\":2}`} {
		c.release(c.win(name))
		s.admin(http.MethodPatch, "simba."+name, `{"metadata":{"labels":{"simba/use":"kept"},"annotations":{"simba/record":"`+record+`"}}}`)
	}
	before := s.leases()
	for _, batch := range []int{4, 12} { // A large batch begins with a list.
		names := []string{"foreign", "garbled", "newer"}
		for len(names) < batch {
			names = append(names, fmt.Sprintf("sound-%d-%d", batch, len(names)))
		}
		answers := must[backend.AcquireResult](t)(c.Acquire(t.Context(), backend.AcquireRequest{Names: names})).Answers
		for i, cause := range []string{"lacks Simba's labels", "damaged", "later version"} {
			equal(t, "the outcome for "+names[i], answers[i].Outcome, backend.Failed)
			wantError(t, answers[i].Err, backend.ErrRefused, "simba."+names[i], cause)
		}
		equal(t, "the outcome for a sound name", answers[3].Outcome, backend.Granted)
	}
	c.release(backend.Lease{Name: "foreign", Token: 1})
	wantError(t, c.write(backend.Lease{Name: "foreign", Token: 1}, "run", nil), backend.ErrRefused)
	_, err := store.(backend.Breaker).Break(t.Context(), backend.BreakRequest{Lease: backend.Lease{Name: "foreign", Token: 1}})
	wantError(t, err, backend.ErrRefused)
	listed := must[backend.ListResult](t)(store.(backend.Lister).List(t.Context(), backend.ListRequest{}))
	equal(t, "the damaged names of a listing", fmt.Sprint(slices.Sorted(maps.Keys(listed.Damaged))), "[garbled newer]")
	for _, object := range []string{"simba.foreign", "simba.garbled", "simba.newer"} {
		equal(t, "whether "+object+" is unchanged", reflect.DeepEqual(s.leases()[object], before[object]), true)
	}
}

func TestWhatOthersAddToOurLeasesStays(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := open(t, s.connect(), longLease)
	held := c.win("job")
	s.admin(http.MethodPatch, "simba.job", `{"metadata":{"labels":{"team":"a"},"annotations":{"note":"b"}},"spec":{"holderIdentity":null}}`)
	equal(t, "the lease that a keep-alive lists", c.keepAlive("job").Leases[0], held)
	equal(t, "the outcome for a rival", tryOnce(t, s.connect(), "job").Outcome, backend.Held)
	c.release(held)
	meta := s.leases()["simba.job"].Metadata
	equal(t, "what was added", meta.Labels["team"]+meta.Annotations["note"], "ab")
}

func TestAFullLeaseRefusesMoreAndStillChangesHands(t *testing.T) {
	t.Parallel()
	const room = 512
	s := newSite(t)
	holder, waiter := open(t, s.connect(), longLease), open(t, s.connect(), longLease)
	held, largest := holder.win("job"), make([]byte, backend.MaxStateBytes)
	check(t, errors.Join(holder.write(held, "a", largest), holder.write(held, "b", largest)))
	wantError(t, holder.write(held, "c", largest), backend.ErrRefused, "132 KiB")

	tickets := make([]backend.TicketRequest, room+1)
	for i := range tickets {
		tickets[i] = backend.TicketRequest{Ticket: backend.Ticket{Name: "job", ID: 1<<40 + int64(i), Shared: true, Limit: 1 << 30}, New: true, Take: true}
	}
	for _, want := range []backend.Outcome{backend.Held, backend.Granted} {
		answers := must[backend.QueueResult](t)(waiter.Queuer.Queue(t.Context(), backend.QueueRequest{Tickets: tickets})).Answers
		equal(t, "the outcome of the last ticket that fits", answers[room-1].Outcome, want)
		wantError(t, answers[room].Err, nil, "512 share or wait for job")
		holder.release(held)
	}
}
