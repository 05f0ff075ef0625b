package engine

// A share has a lease record of its own, which no name leads to. So its term begins,
// drains and ends like any other, and only the way to give it back differs.

// shareGranted may adopt a grant that an earlier call made. Unlike a lease's, it cannot
// be that of a term that has ended, since a ticket serves one term.
func (e *Engine) shareGranted(t *ticket, call *Call, token int64) {
	b, ln := t.bid, t.line
	if b == nil {
		return // The ticket is leaving.
	}
	if l := e.leaseByName[t.Name]; e.predatesLoss(call) || l != nil && l.owner != nil {
		e.reissue(t)
		return
	}
	l := &lease{name: t.Name, share: t, phase: granted, token: token}
	e.allLeases.push(&l.link, l)
	t.Token, t.share = token, l
	ln.shares++
	e.adopt(l, b)
}

// countStale notes that a share's work has outlived its term, or has now returned.
func (e *Engine) countStale(b *bid, stale bool) {
	if t := b.lease.share; t != nil && b.stale != stale {
		if b.stale = stale; stale {
			t.line.staleShares++
		} else {
			t.line.staleShares--
		}
	}
}

func (e *Engine) shareGivenBack(l *lease, wasRevoked bool) {
	if wasRevoked {
		e.lostBeforeRelease(l, TakenOver)
	}
	e.setPhase(l, idle)
	e.review(l)
	e.releaseOver(l)
}

func (e *Engine) reviewShare(l *lease) {
	t := l.share
	if l.phase == idle && l.owner == nil && t.share == l {
		t.share = nil
		t.line.shares--
		t.line.look = t.line.look || t.line.waiting.length > 0
		e.allLeases.remove(&l.link)
	}
	e.reviewName(t.line)
}
