package main

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/simba-go/simba"
)

const keepNames = 5 * time.Second

func (r *run) oneOffNames(ctx context.Context) error {
	t := trial{Kind: "names", Names: "fresh", Workers: 64, Count: r.size(1_000_000), KeepNames: keepNames, Duration: r.long}
	if r.quick {
		t.Count = 10 * t.Workers
	}
	_, err := r.compare(ctx, fmt.Sprintf("%d names that are used once, with keep-names=%v", t.Count, keepNames), t, 1, r.libraries()[:1])
	return err
}

// measureNames gives the most memory that was in use after any tenth of each half of the names.
func measureNames(ctx context.Context, t trial) (figures, error) {
	const parts = 10
	client, err := t.client(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	most, each := figures{}, t.Count/parts/t.Workers
	for part := range parts {
		err := together(t.Workers, func(worker int) (err error) {
			for i := 0; i < each && err == nil; i++ {
				err = client.Lock(t.name(worker, part*each+i)).Do(ctx, func(context.Context, *simba.Term) error { return nil })
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		half := ", half " + strconv.Itoa(1+2*part/parts)
		most["heap in KiB"+half] = max(most["heap in KiB"+half], liveHeap()/(1<<10))
		records, err := countRecords(ctx, t)
		if err != nil {
			return nil, err
		}
		most["records"+half] = max(most["records"+half], float64(records))
	}
	return most, nil
}

func countRecords(ctx context.Context, t trial) (count int64, err error) {
	const countLeases = `SELECT COUNT(*) FROM simba_lease`
	var db *sql.DB
	switch t.Store {
	case "redis":
		client := redisClient(t)
		defer client.Close()
		return client.DBSize(ctx).Result()
	case "zookeeper":
		return countLeaseNodes(ctx, t)
	case "etcd":
		return countEtcdKeys(ctx, t)
	case "postgres":
		db, err = sql.Open("pgx", storeURL(t.Store, t.Addr))
	case "sqlite":
		db, err = sql.Open("sqlite", t.Addr)
	default:
		db, err = mysqlPool(ctx, t)
	}
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, countLeases).Scan(&count)
	return count, err
}
