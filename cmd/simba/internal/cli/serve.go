package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/cmd/simba/internal/httpserve"
	"github.com/simba-go/simba/cmd/simba/internal/statuspage"
)

const defaultPageAddress = "127.0.0.1:7470"

func newServe(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Show who holds what as a web page",
		Long: `Serves what status shows as a page that refreshes itself, and as metrics at /metrics,
which work when every node is down. Without --allow-actions it only reads, and opens
no session. The page asks for no password, so it listens on loopback unless told
otherwise.`,
		Args: cobra.NoArgs,
	}
	address := cmd.Flags().String("listen", defaultPageAddress, "the `address` to listen on")
	allowActions := cmd.Flags().Bool("allow-actions", false, "give the page buttons that trigger, pause, resume and hand over; only on loopback")
	var hosts []string
	cmd.Flags().Func("allow-host", "a host `name` under which a proxy serves the page (repeatable)", func(name string) error {
		if name == "" || strings.ContainsAny(name, ":/*, ") {
			return errors.New("must be one host name, with no scheme or port")
		}
		hosts = append(hosts, name)
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *address == "" {
			// An empty address would listen on every interface.
			return errors.New("--listen is empty; give an address such as " + defaultPageAddress)
		}
		store, url, err := g.store.openToList()
		if err != nil {
			return err
		}
		defer store.Close()

		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		server, err := httpserve.Listen(ctx, *address)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		log := g.log.logger(slog.LevelInfo)
		exposed := !server.Addr().(*net.TCPAddr).IP.IsLoopback()
		var client *simba.Client
		if *allowActions && exposed {
			return fmt.Errorf("--allow-actions is refused on %s, which is not loopback: the page asks for no password", *address)
		} else if *allowActions {
			if client, _, err = g.openOperator(); err != nil {
				return err
			}
			defer client.Close()
		}
		if exposed {
			log.Warn("the page asks for no password: whoever can reach this address sees every name and all metadata")
		}
		log.Info("serving the status page", "url", "http://"+server.Addr().String()+"/", "store", backend.Redact(url))
		page := statuspage.Handler(ctx, statuspage.Config{
			Store: store, StoreURL: url, Timeout: g.store.connectTimeout, Hosts: hosts, AnyHost: exposed && len(hosts) == 0, Client: client, Log: log,
		})
		if err := server.Serve(ctx, page, log); err != nil {
			return exitf(exitFailure, "%v", err)
		}
		return nil
	}
	return cmd
}
