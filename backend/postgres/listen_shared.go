package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/simba-go/simba/backend"
)

// listenBetweenStatements is listen for a store that keeps to one connection. A release
// that is announced during a statement is kept by pgx, and reported after it.
func (l *listener) listenBetweenStatements(ctx context.Context, own sqlPool) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer l.turn(false, backend.HintsOff)
	for on := false; err == nil && ctx.Err() == nil; {
		err = l.WhileIdle(ctx, func(unwanted context.Context) error {
			// A statement may cut only the wait short: anything else would break the connection.
			dialing, cancel := context.WithTimeout(ctx, dialLimit)
			defer cancel()
			return own.borrowToListen(dialing, func(conn *pgx.Conn) error {
				if notes := conn.PgConn().CustomData(); !on || notes[listeningKey] == nil {
					if _, err := conn.Exec(dialing, l.listenCommand()); err != nil {
						return err
					}
					notes[listeningKey], on = ctx, true
					l.turn(true, backend.HintsOn)
				}
				return l.receiveWhile(unwanted, conn)
			})
		})
	}
	return err
}

func (l *listener) receiveWhile(ctx context.Context, conn *pgx.Conn) error {
	for {
		switch release, err := conn.WaitForNotification(ctx); {
		case release != nil:
			l.heard(release)
		case ctx.Err() != nil:
			return nil
		default:
			return err
		}
	}
}

// unlistenIfUnread keeps notifications from piling up in a connection of the pool.
func unlistenIfUnread(ctx context.Context, conn *pgx.Conn) error {
	notes := conn.PgConn().CustomData()
	if reading, listens := notes[listeningKey].(context.Context); !listens || reading.Err() == nil {
		return nil
	}
	delete(notes, listeningKey)
	_, err := conn.Exec(ctx, "UNLISTEN *")
	return err
}
