package redis_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	wantError(t, err, text)
	if !errors.Is(err, backend.ErrRefused) {
		t.Errorf("%v does not match ErrRefused", err)
	}
}

func openError(t *testing.T, store backend.Backend) error {
	_, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute, Scratch: true})
	return err
}

func TestOnlyWhatRetryingCannotMendIsARefusal(t *testing.T) {
	rules := documentedRules(t)
	users := []string{
		"user noscripts on >secret " + rules + " -eval -evalsha",
		"user nowrites on >secret " + rules + " -hset",
		"user nokeys on >secret " + rules + " resetkeys",
	}
	for _, spec := range []testserver.Spec{testserver.Redis(users...), testserver.Valkey(users...)} {
		t.Run(spec.Name, func(t *testing.T) {
			server := testserver.StartForTest(t, spec)
			addr, raw := server.Addr(), plainClient(t, server.Addr())
			set := func(name, value string) { check(t, raw.ConfigSet(t.Context(), name, value).Err()) }
			for url, text := range map[string]string{
				"noscripts:secret@" + addr: "NOPERM",
				"nowrites:secret@" + addr:  "script",
				"nokeys:secret@" + addr:    "NOPERM",
				"nobody:secret@" + addr:    "WRONGPASS",
				addr + "/99":               "DB index",
			} {
				wantRefusal(t, openError(t, onURL(t, "redis://"+url)), text)
			}

			wantOutage := func(store backend.Backend, text string) {
				t.Helper()
				err := openError(t, store)
				wantError(t, err, text)
				same(t, "whether it is a refusal: "+err.Error(), errors.Is(err, backend.ErrRefused), false)
			}
			proxy := startProxy(t, server)
			stores := []backend.Backend{onGoRedis(t, proxy.Addr()), onRueidis(t, proxy.Addr())}
			for _, store := range stores {
				check(t, openError(t, store))
				if !strings.Contains(raw.Info(t.Context(), "server").Val(), "redis_version:6.") { // Its scripts ignore this setting.
					set("min-replicas-to-write", "1")
					wantOutage(store, "NOREPLICAS")
					set("min-replicas-to-write", "0")
				}

				set("maxmemory", "1gb")
				set("maxmemory-policy", "allkeys-lru")
				wantRefusal(t, openError(t, store), "maxmemory-policy")
				set("maxmemory-policy", "noeviction")

				check(t, raw.Do(t.Context(), "ACL", "SETUSER", "default", "-evalsha").Err())
				wantRefusal(t, openError(t, store), "NOPERM")
				check(t, raw.Do(t.Context(), "ACL", "SETUSER", "default", "+evalsha").Err())
			}
			proxy.Close()
			for _, store := range stores {
				wantOutage(store, "redis: ")
			}

			set("requirepass", "secret")
			// The server hangs up after this refusal, so the next call must not reuse its connection.
			wantRefusal(t, openError(t, onURL(t, "redis://"+addr)), "unauthenticated")
			_, err := onURL(t, "redis://"+addr).Holders(t.Context(), backend.HoldersRequest{Names: []string{"job"}})
			wantRefusal(t, err, "NOAUTH")
		})
	}
}
