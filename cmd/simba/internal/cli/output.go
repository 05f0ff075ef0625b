package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/simba-go/simba/cmd/simba/internal/guard"
	"github.com/simba-go/simba/internal/records/journal"
)

const (
	// maxLineBytes is where a line is cut into pieces.
	maxLineBytes = 64 << 10
	// strayWait is how long a process that has left its command's group may hold
	// up the end of a run, by keeping the pipes open.
	strayWait = time.Second
)

// output passes commands' lines on, each marked with the name of its lease.
type output struct{ stdout, stderr lineWriter }

// A lineWriter writes a line in one call, so that lines never mix. It drops what
// cannot be written: a log reader that has gone is no reason to stop a job.
type lineWriter func(name string, line []byte)

func newOutput(json bool) *output {
	stdout := os.Stdout
	outInfo, _ := os.Stdout.Stat()
	errInfo, _ := os.Stderr.Stat()
	if os.SameFile(outInfo, errInfo) {
		// Long writes to one pipe can interleave. Writes through one File take turns.
		stdout = os.Stderr
	}
	if json {
		return &output{jsonLines(stdout, "stdout"), jsonLines(os.Stderr, "stderr")}
	}
	return &output{textLines(stdout), textLines(os.Stderr)}
}

func textLines(w io.Writer) lineWriter {
	return func(name string, line []byte) { _, _ = io.WriteString(w, name+" | "+string(line)+"\n") }
}

func jsonLines(w io.Writer, stream string) lineWriter {
	log := slog.New(slog.NewJSONHandler(w, nil))
	return func(name string, line []byte) { log.Info(string(line), "name", name, "stream", stream) }
}

// capture gives a command streams of its own, and notes its last lines in a tail, which may
// be nil. Call finish when the command has ended: it waits until those have been written.
func (o *output) capture(cmd *guard.Command, name, input string, last *tail) (finish func(context.Context), err error) {
	var (
		relays  sync.WaitGroup
		writing atomic.Int32
	)
	pipeTo := func(write lineWriter) (*os.File, error) {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		relays.Go(func() {
			defer r.Close()
			eachLine(r, func(line []byte) {
				writing.Add(1)
				defer writing.Add(-1)
				last.add(line)
				write(name, line)
			})
		})
		return w, nil
	}
	stdin, inErr := openInput(input)
	stdout, outErr := pipeTo(o.stdout)
	stderr, errErr := pipeTo(o.stderr)
	closeOurEnds := func() { _, _, _ = stdin.Close(), stdout.Close(), stderr.Close() }
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		closeOurEnds()
		return nil, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr

	return func(ctx context.Context) {
		closeOurEnds()
		done := make(chan struct{})
		go func() { relays.Wait(); close(done) }()
		for {
			select {
			case <-done:
				return
			case <-time.After(strayWait):
			}
			// If we are blocked writing a line, wait on: each further run would leave
			// more pipes and goroutines blocked in the same way.
			if writing.Load() == 0 || ctx.Err() != nil {
				return
			}
		}
	}, nil
}

func openInput(text string) (*os.File, error) {
	if text == "" {
		return os.Open(os.DevNull)
	}
	r, w, err := os.Pipe()
	if err == nil {
		go func() {
			defer w.Close()
			_, _ = w.WriteString(text) // A command need not read its input.
		}()
	}
	return r, err
}

// tail is the end of what a command has written to both streams.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) add(line []byte) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(append(t.text, line...), '\n')
	t.text = t.text[max(len(t.text)-journal.MaxOutput, 0):]
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return journal.Tail(string(t.text))
}

// eachLine reads to the end, and gives a line that is too long in pieces.
func eachLine(r io.Reader, yield func(line []byte)) {
	const window = maxLineBytes + len("\r\n")
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, window)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF || len(data) == window)
		if len(line) > maxLineBytes {
			advance = maxLineBytes
			for advance > maxLineBytes-utf8.UTFMax+1 && !utf8.RuneStart(data[advance]) {
				advance--
			}
			line = data[:advance]
		}
		return advance, line, err
	})
	for scanner.Scan() {
		yield(scanner.Bytes())
	}
}
