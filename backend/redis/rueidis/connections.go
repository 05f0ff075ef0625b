package rueidis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	driver "github.com/redis/rueidis"

	"github.com/simba-go/simba/backend/redis"
)

// poolPatience is how long a call waits for a dedicated connection.
const poolPatience = 100 * time.Millisecond

var (
	errPoolExhausted = errors.New("the client has no dedicated connection to spare")
	errReconnected   = errors.New("the client changed its connection between the write and WAIT")
)

// doShared sends commands on the connection that the client pipelines on, whatever its settings.
func (a *adapter) doShared(ctx context.Context, cmds driver.Commands) (results []driver.RedisResult) {
	for i := range cmds {
		cmds[i] = cmds[i].ToPipe()
	}
	hangUps := a.hangUps.Load()
	if len(cmds) == 1 {
		results = []driver.RedisResult{a.client.Do(ctx, cmds[0])}
	} else {
		results = a.client.DoMulti(ctx, cmds...)
	}
	// The other kinds of client find a new primary by themselves.
	if a.client.Mode() == driver.ClientModeStandalone && slices.ContainsFunc(results, isReadOnly) {
		a.hangUp(ctx, hangUps)
	}
	return results
}

func isReadOnly(result driver.RedisResult) bool {
	err := result.Error()
	return err != nil && strings.Contains(err.Error(), "READONLY You can't write") // Before Redis 7, a script's error begins with ERR.
}

// hangUp ends the shared connection, unless another call has done so since the count was taken.
// The driver has no way to drop one, so the server must. Every account may send QUIT.
func (a *adapter) hangUp(ctx context.Context, hangUps int64) {
	if !a.hangingUp.TryLock() {
		return
	}
	defer a.hangingUp.Unlock()
	if a.hangUps.Load() == hangUps {
		// The driver notices the end only when a command fails, so give it one.
		a.client.DoMulti(ctx, a.client.B().Quit().Build().ToPipe(), a.client.B().Arbitrary("PING").Build())
		a.hangUps.Add(1)
	}
}

// dedicate returns nil if the application holds all the dedicated connections. The driver's
// wait for one has no limit, so it goes on in the background, and no other begins meanwhile.
func (a *adapter) dedicate() (conn driver.DedicatedClient, release func()) {
	if a.poolWaits.Load() > 0 {
		return nil, nil
	}
	type dedicated struct {
		conn    driver.DedicatedClient
		release func()
	}
	got, gaveUp := make(chan dedicated), make(chan struct{})
	go func() {
		conn, release := a.client.Dedicate()
		select {
		case got <- dedicated{conn, release}:
		case <-gaveUp:
			release()
			a.poolWaits.Add(-1)
		}
	}()
	select {
	case d := <-got:
		return d.conn, d.release
	case <-time.After(poolPatience):
		a.poolWaits.Add(1)
		close(gaveUp)
		return nil, nil
	}
}

// runAndWait prefers a dedicated connection, since WAIT holds up all that is behind it.
func (a *adapter) runAndWait(ctx context.Context, batch redis.Batch) []redis.Reply {
	cmds := append(a.commands(batch), a.client.B().Wait().Numreplicas(int64(batch.WaitReplicas)).Timeout(batch.WaitTimeout.Milliseconds()).Build())
	var results []driver.RedisResult
	var moved error
	if conn, release := a.dedicate(); conn == nil {
		results, moved = a.doOnOneConnection(ctx, cmds)
	} else {
		defer release()
		if results = conn.DoMulti(ctx, cmds...); slices.ContainsFunc(results, isReadOnly) {
			conn.Close()
		}
	}
	replicas, waitErr := results[len(batch.Calls)].AsInt64()
	replies := repliesOf(results[:len(batch.Calls)])
	for i := range replies {
		replies[i].Replicas, replies[i].WaitErr = int(replicas), cmp.Or(waitErr, moved)
	}
	return replies
}

// doOnOneConnection is [adapter.doShared], and fails if the client finished the pipeline on another
// connection, as it may with a ConnLifetime. HELLO tells the connection's id, and needs no right.
func (a *adapter) doOnOneConnection(ctx context.Context, cmds driver.Commands) ([]driver.RedisResult, error) {
	hello := func() driver.Commands { return driver.Commands{a.client.B().Hello().Build()} }
	results := a.doShared(ctx, slices.Concat(hello(), cmds, hello()))
	first, firstErr := connectionID(results[0])
	last, lastErr := connectionID(results[len(results)-1])
	err := cmp.Or(firstErr, lastErr)
	if err == nil && first != last {
		err = errReconnected
	}
	return results[1 : len(results)-1], err
}

func connectionID(hello driver.RedisResult) (int64, error) {
	fields, err := hello.AsMap()
	if err != nil {
		return 0, err
	}
	id := fields["id"]
	return id.AsInt64()
}
