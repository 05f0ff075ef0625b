package sqlstore

import (
	"sync"

	"github.com/simba-go/simba/backend"
)

// grants remembers a session's leases until their releases have succeeded. A row that
// was released looks like one that was lost, so only this can tell a release that
// finds a loss from one that lands twice.
type grants struct {
	mu     sync.Mutex
	byName map[string]grant
}

type grant struct {
	token int64
	// releases counts the calls that have freed the lease, or still may.
	releases int
	// byTicket says that the lease had a queue, whose next ticket its release must wake.
	byTicket bool
}

func (g *grants) note(names []string, answers []backend.Answer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byName == nil {
		g.byName = map[string]grant{}
	}
	for i, answer := range answers {
		if answer.Token != 0 && answer.Token != g.byName[names[i]].token {
			g.byName[names[i]] = grant{token: answer.Token}
		}
	}
}

// noteTurn is note for a lease that a ticket asked for.
func (g *grants) noteTurn(lease backend.Lease) {
	g.note([]string{lease.Name}, []backend.Answer{{Token: lease.Token}})
	g.mu.Lock()
	defer g.mu.Unlock()
	if known, ok := g.byName[lease.Name]; ok {
		known.byTicket = true
		g.byName[lease.Name] = known
	}
}

// beginRelease notes a call that may free the leases, however it ends. It names those
// that were granted to tickets.
func (g *grants) beginRelease(leases []backend.Lease) (byTicket []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, lease := range leases {
		if known, ok := g.byName[lease.Name]; ok && known.token == lease.Token {
			g.byName[lease.Name] = grant{known.token, known.releases + 1, known.byTicket}
			if known.byTicket {
				byTicket = append(byTicket, lease.Name)
			}
		}
	}
	return byTicket
}

// endRelease notes what a call found, and returns those of the names that it found
// gone which no other call can have freed.
func (g *grants) endRelease(leases []backend.Lease, found releaseFindings) (lost []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, lease := range leases {
		known, ok := g.byName[lease.Name]
		if !ok || known.token != lease.Token {
			continue
		}
		if found.gone[lease.Name] && known.releases == 1 {
			lost = append(lost, lease.Name)
		}
		if found.locked[lease.Name] {
			g.byName[lease.Name] = grant{known.token, known.releases - 1, known.byTicket}
		} else {
			delete(g.byName, lease.Name)
		}
	}
	return lost
}
