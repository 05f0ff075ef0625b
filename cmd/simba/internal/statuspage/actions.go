package statuspage

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/cmd/simba/internal/printable"
	"github.com/simba-go/simba/cmd/simba/internal/status"
)

// actionLimit is how long a button waits. A pause or a handover goes on after that.
const actionLimit = 8 * time.Second

// verbs are what the buttons do, by the subcommands that do the same.
var verbs = map[string]struct {
	label, question, done string
	act                   func(ctx context.Context, client *simba.Client, name string) error
}{
	"trigger": {"Run now", "Run %s now?", "Asked for a run of %s.",
		func(ctx context.Context, c *simba.Client, name string) error { return c.Job(name).Trigger(ctx) }},
	"pause": {"Pause", "Pause %s? No run starts until it is resumed.", "Paused %s.",
		func(ctx context.Context, c *simba.Client, name string) error { return c.Job(name).Pause(ctx) }},
	"resume": {"Resume", "Resume %s? The ticks of the pause are not caught up.", "Resumed %s.",
		func(ctx context.Context, c *simba.Client, name string) error { return c.Job(name).Resume(ctx) }},
	"handover": {"Hand over", "Hand %s over to a standby?", "Handed %s over.",
		func(ctx context.Context, c *simba.Client, name string) error {
			_, err := c.Election(name).Handover(ctx)
			return err
		}},
}

// action is a command beside what it acts on. Label is empty unless it is a button.
type action struct{ Verb, Name, Command, Label, Question string }

// Action gives the command for a name, as a button if the page may act.
func (v view) Action(verb, name string) action {
	a := action{Verb: verb, Name: name, Command: status.Command(verb, name)}
	if v.Token != "" && verbs[verb].label != "" {
		a.Label, a.Question = verbs[verb].label, fmt.Sprintf(verbs[verb].question, printable.Cell(name))
	}
	return a
}

// actions carries out what the buttons ask for. Three things keep other sites from pressing them: the
// browser's word on where a request comes from, a token that only the page has, and [checkHost].
func actions(config Config, source *source) (_ http.Handler, token string) {
	token = rand.Text()
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
		verb, known := verbs[r.PostFormValue("verb")]
		switch {
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("X-Simba-Token")), []byte(token)) != 1:
			http.Error(w, "The page is out of date. Try again.", http.StatusForbidden)
			return
		case !known:
			http.Error(w, "There is no such action.", http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), actionLimit)
		defer cancel()
		name := r.PostFormValue("name")
		err := verb.act(ctx, config.Client, name)
		config.Log.Info("a button was pressed", "action", r.PostFormValue("verb"), "name", name, "error", err)
		source.outdate()
		code, text := http.StatusOK, fmt.Sprintf(verb.done, printable.Cell(name))
		if err != nil {
			code, text = http.StatusConflict, printable.Line(strings.TrimPrefix(err.Error(), "simba: "))
		}
		if errors.Is(err, context.DeadlineExceeded) {
			code = http.StatusGatewayTimeout
		}
		http.Error(w, text, code)
	})), token
}
