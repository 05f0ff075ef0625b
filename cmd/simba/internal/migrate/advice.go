package migrate

import (
	"fmt"
	"slices"
)

const (
	unseenNodes = "A 4.x node that holds nothing cannot be seen: a standby, or a lock's user between two uses. " +
		"Make sure by other means that every one is stopped."
	nothingFound   = "No 4.x data was found. If you expected some, check the store's URL, --from and --name. Otherwise start the 5.x nodes."
	nothingChanged = "Nothing was changed."
	runAgain       = "Then run this command again."
	runApply       = "Run `simba migrate apply`."
	startNewNodes  = "Start the 5.x nodes."
	runCleanup     = "Once you will not roll back, run `simba migrate cleanup --yes`."

	stopNewNodes   = "Stop every 5.x node."
	raiseOldTokens = "The 4.x data is as it was, so its tokens are below any that 5.x has given since: " +
		"raise them, or reset what your fenced resources remember."
	startOldNodes = "Start the 4.x nodes."
)

// about is advice that concerns n records, and is left out if there are none.
func about(n int, format string) []string {
	if n == 0 {
		return nil
	}
	return []string{fmt.Sprintf(format, n)}
}

func stopNodes(c Counts) []string {
	return about(c.Active, "Stop every 4.x node, and wait for its leases to run out (active names: %d). "+
		"It would lead at the same time as a 5.x node.")
}

func fixes(collisions []Collision) (advice []string) {
	for _, c := range collisions {
		if c.Blocks {
			advice = append(advice, c.Fix)
		}
	}
	return advice
}

func renameInvalid(c Counts) []string {
	return about(c.InvalidNames, "JVM nodes of 5.x refuse some names (%d): they take 1 to 128 of A-Z a-z 0-9 . _ : - "+
		"If they are to use these, choose new ones. Go nodes take any text without control characters.")
}

func stopHolders(c Counts) []string {
	return about(c.Held, "Stop the 5.x nodes that hold a lease with a token below its 4.x one (%d), and run `simba migrate apply`.")
}

func (m *Migration) resetResources(c Counts) []string {
	if m.Abandon {
		return nil
	}
	return about(c.Impossible, "Some tokens cannot be carried (%d). Reset the highest token that their fenced resources remember, "+
		"and give --abandon-tokens to apply and cleanup.")
}

func (m *Migration) adviseAfterCheck(s Summary) []string {
	c := s.Counts
	advice := slices.Concat(stopNodes(c), fixes(s.Collisions), renameInvalid(c), m.resetResources(c), stopHolders(c))
	switch {
	case c.Mutexes+c.Groups+len(s.Collisions) == 0:
		return []string{nothingFound}
	case c.Held == 0 && (c.Pending > 0 || !s.OK):
		advice = append(advice, runApply)
	}
	return append(advice, startNewNodes, runCleanup)
}

func (m *Migration) adviseAfterApply(c Counts) (ok bool, advice []string) {
	todo := slices.Concat(stopNodes(c), stopHolders(c), m.resetResources(c))
	if !m.DryRun {
		todo = append(todo, about(c.Pending, "Some leases changed hands meanwhile (%d). Stop the 5.x nodes, and run this command again.")...)
	}
	advice = slices.Concat(renameInvalid(c), todo)
	switch {
	case m.DryRun:
		advice = append(advice, nothingChanged+" Run this command again without --dry-run.")
	case c.Mutexes+c.Groups == 0:
		advice = append(advice, nothingFound)
	case len(todo) == 0:
		advice = append(advice, startNewNodes, runCleanup)
	}
	return len(todo) == 0, advice
}

func (m *Migration) todoBeforeCleanup(c Counts) []string {
	return slices.Concat(stopNodes(c), about(c.Pending, "Some tokens have not been carried (%d). "+runApply), stopHolders(c), m.resetResources(c))
}
