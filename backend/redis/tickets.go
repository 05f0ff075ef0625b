package redis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/simba-go/simba/backend"
)

// exclusiveKind stands in a script where a shared ticket has its limit.
const exclusiveKind = "x"

// ticketBatch is some tickets sorted by name, as the scripts take them.
type ticketBatch struct {
	keys []string
	// texts has for each key a line for each of its tickets, and places has their indexes.
	texts  []string
	places [][]int
}

func newTicketBatch[T any](tickets []T, describe func(T) (name, line string)) ticketBatch {
	var batch ticketBatch
	var lines [][]string
	byName := map[string]int{}
	for i, ticket := range tickets {
		name, line := describe(ticket)
		at, seen := byName[name]
		if !seen {
			at, byName[name] = len(lines), len(lines)
			batch.keys, batch.places, lines = append(batch.keys, leaseKeys.key(name)), append(batch.places, nil), append(lines, nil)
		}
		batch.places[at], lines[at] = append(batch.places[at], i), append(lines[at], line)
	}
	for _, each := range lines {
		batch.texts = append(batch.texts, strings.Join(each, "\n"))
	}
	return batch
}

func describeID(ticket backend.Ticket) (name, line string) { return ticket.Name, decimal(ticket.ID) }

func describeRequest(asked backend.TicketRequest) (name, line string) {
	kind := exclusiveKind
	if asked.Shared {
		kind = strconv.Itoa(asked.Limit)
	}
	return asked.Name, decimal(asked.ID) + " " + kind + flag(asked.New) + flag(asked.Take)
}

func flag(set bool) string {
	if set {
		return " 1"
	}
	return " 0"
}

func (s *session) callsAbout(batch ticketBatch, script *script) []call {
	return s.store.cut(script, batch.keys, s.leases.own, []string{s.id, s.lease}, batch.texts)
}

func (s *session) Queue(ctx context.Context, req backend.QueueRequest) (backend.QueueResult, error) {
	batch := newTicketBatch(req.Tickets, describeRequest)
	asked := grantRequest{together: enqueueScript, bySlot: enqueueBySlotScript, keys: batch.keys, perKey: batch.texts}
	tickets := make([]backend.Ticket, len(req.Tickets))
	for i, each := range req.Tickets {
		if tickets[i] = each.Ticket; each.Take && !each.Shared {
			asked.leases = append(asked.leases, leaseKeys.key(each.Name))
		}
	}
	s.tickets.add(tickets)
	// A hint is sure to come only if the session was listening before the script ran.
	hinted := s.hearsTurns.Load()
	answers := make([]backend.TicketAnswer, len(tickets))
	recovered, err := s.grant(ctx, asked, func(found []string) (granted bool) {
		for i, text := range found {
			readTicketAnswers(batch.keys[i], text, batch.places[i], answers)
		}
		return slices.ContainsFunc(answers, func(a backend.TicketAnswer) bool { return a.Token != 0 })
	})
	if err != nil {
		if s.over.Load() {
			s.abandon(ctx, tickets)
		}
		return backend.QueueResult{}, err
	}
	for i := range answers {
		switch outcome := answers[i].Outcome; {
		case outcome == backend.Held:
			answers[i].Hinted = hinted
			s.listenForTurns()
		case outcome == backend.Gone, outcome == backend.Mismatch, outcome == backend.Granted && !tickets[i].Shared:
			s.tickets.remove(tickets[i : i+1])
		}
	}
	return backend.QueueResult{Answers: answers, Recovery: recovered}, nil
}

// abandon removes the tickets of a call that a Close may have overtaken. If this fails, they
// run out unrenewed.
func (s *session) abandon(ctx context.Context, tickets []backend.Ticket) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveBackTimeout)
	defer cancel()
	_, _ = s.Dequeue(ctx, backend.DequeueRequest{Tickets: tickets})
}

// readTicketAnswers puts what enqueue.lua says of one name in its tickets' places.
func readTicketAnswers(key, text string, places []int, answers []backend.TicketAnswer) {
	lines, err := strings.Split(text, "\n")[1:], damage(key, text)
	if err == nil && len(lines) != len(places) {
		err = errBadReply
	}
	for i := 0; i < len(places) && err == nil; i++ {
		answers[places[i]], err = parseTicketAnswer(key, lines[i])
	}
	if err != nil {
		for _, place := range places {
			answers[place] = backend.TicketAnswer{Answer: backend.Answer{Outcome: backend.Failed, Err: err}}
		}
	}
}

func parseTicketAnswer(key, line string) (res backend.TicketAnswer, err error) {
	switch words := strings.SplitN(line, " ", 5); {
	case line == "added":
		res.Outcome = backend.Held
	case line == "gone":
		res.Outcome = backend.Gone
	case words[0] == "limit" && len(words) == 2:
		res.Outcome = backend.Mismatch
		res.Limit, err = strconv.Atoi(words[1])
	case words[0] == "waits" && len(words) >= 3:
		var aheadErr, tokenErr error
		res.Outcome = backend.Held
		res.Ahead, aheadErr = strconv.Atoi(words[1])
		res.Holder.Remaining, err = parseMillis(words[2])
		if len(words) == 5 {
			res.Holder.Session = words[4]
			res.Holder.Token, tokenErr = parseToken(words[3])
		}
		err = cmp.Or(err, aheadErr, tokenErr)
	default:
		res.Answer = parseAnswer(key, line)
		err = res.Err
	}
	return res, err
}

func (s *session) Dequeue(ctx context.Context, req backend.DequeueRequest) (backend.DequeueResult, error) {
	batch := newTicketBatch(req.Tickets, describeID)
	found, err := s.ask(ctx, local, len(batch.keys), s.callsAbout(batch, dequeueScript))
	if err != nil {
		return backend.DequeueResult{}, err
	}
	s.tickets.remove(req.Tickets)
	var res backend.DequeueResult
	for word := range strings.FieldsSeq(strings.Join(found, "")) {
		id, err := parseToken(word)
		if err != nil {
			return backend.DequeueResult{}, err
		}
		res.Revoked = append(res.Revoked, id)
	}
	return res, nil
}

// readRenewedTickets adds the answers of renew_tickets.lua to a keep-alive's result.
func readRenewedTickets(listed []backend.Ticket, batch ticketBatch, found []string, res *backend.KeepAliveResult) error {
	for i, text := range found {
		last, lines, _ := strings.Cut(text, "\n")
		live := map[int64]backend.Ticket{}
		for line := range strings.Lines(lines) {
			var stored backend.Ticket
			if _, err := fmt.Sscan(line, &stored.ID, &stored.Token, &stored.Revoked); err != nil {
				return errBadReply
			}
			live[stored.ID] = stored
		}
		for _, place := range batch.places[i] {
			ticket := listed[place]
			stored, isLive := live[ticket.ID]
			if ticket.Token != 0 && ticket.Token != stored.Token {
				noteLastToken(&res.LastTokens, ticket.Name, last)
			}
			if ticket.Token, ticket.Revoked = stored.Token, stored.Revoked; isLive {
				res.Tickets = append(res.Tickets, ticket)
			}
		}
	}
	return nil
}

// parseEntries reads the lines of list_queues.lua.
func parseEntries(name, lines string) (entries []backend.Entry, err error) {
	for line := range strings.Lines(lines) {
		entry := backend.Entry{Ticket: backend.Ticket{Name: name}}
		var kind, age, remaining string
		var ageErr, remainingErr, limitErr error
		_, err = fmt.Sscan(line, &entry.Session, &entry.ID, &kind, &age, &remaining, &entry.Token, &entry.Revoked)
		entry.Age, ageErr = parseMillis(age)
		entry.Remaining, remainingErr = parseMillis(remaining)
		if entry.Shared = kind != exclusiveKind; entry.Shared {
			entry.Limit, limitErr = strconv.Atoi(kind)
		}
		if cmp.Or(err, ageErr, remainingErr, limitErr) != nil {
			return nil, errBadReply
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// ticketSet has the tickets that the store may have of a session, for Close to remove. The
// store keeps no index of them, since one that no keep-alive lists runs out by itself.
type ticketSet struct {
	mu   sync.Mutex
	byID map[int64]backend.Ticket
}

func (t *ticketSet) add(tickets []backend.Ticket) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID = map[int64]backend.Ticket{}
	}
	for _, ticket := range tickets {
		t.byID[ticket.ID] = ticket
	}
}

func (t *ticketSet) remove(tickets []backend.Ticket) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, ticket := range tickets {
		delete(t.byID, ticket.ID)
	}
	if len(t.byID) == 0 {
		t.byID = nil // Go never shrinks a map.
	}
}

func (t *ticketSet) all() []backend.Ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.byID))
}
