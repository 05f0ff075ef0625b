// Command forward shows a service in which any node takes a request, and forwards it to the node that
// owns its key. Three nodes listen on loopback and share a store in memory, so it needs nothing installed:
//
//	go run ./examples/forward
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/simba-go/simba/backend/memory"
)

func main() {
	if err := show(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func show(out io.Writer) (err error) {
	store := memory.New()
	var nodes []*node
	for _, name := range []string{"a", "b", "c"} {
		n, err := startNode(store, name)
		if err != nil {
			return err
		}
		defer n.stop() //nolint:errcheck // the demonstration is over
		nodes = append(nodes, n)
	}
	askAll := func() (err error) {
		for _, account := range []string{"ada", "bob", "eve", "joe"} {
			answer, failure := ask(nodes[0].address, account)
			fmt.Fprintf(out, "asked a: %s\n", answer)
			err = errors.Join(err, failure)
		}
		return err
	}
	if err := askAll(); err != nil {
		return err
	}
	fmt.Fprintln(out, "b and c stop")
	return errors.Join(nodes[1].stop(), nodes[2].stop(), askAll())
}

// ask tries again while the account's partition is changing hands.
func ask(address, account string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ; ; time.Sleep(20 * time.Millisecond) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/accounts/"+account, nil)
		if err != nil {
			return "", err
		}
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			return "", err
		}
		body, err := io.ReadAll(res.Body)
		if res.Body.Close(); res.StatusCode == http.StatusOK {
			return string(body), err
		}
	}
}
