package simba

import "time"

// ElectionOption configures [Client.Election].
type ElectionOption interface {
	roleOption
	forElection()
}

// LockOption configures [Client.Lock].
type LockOption interface {
	roleOption
	forLock()
}

// GroupOption configures [Client.Group].
type GroupOption interface {
	roleOption
	forGroup()
}

// RunOption configures one Run, Schedule or Start.
type RunOption interface {
	roleOption
	forRun()
}

// AcquireOption configures one Acquire, TryAcquire, Do or Once.
type AcquireOption interface {
	roleOption
	forAcquire()
}

// DrainOption can be given wherever an option can.
type DrainOption interface {
	Option
	ElectionOption
	LockOption
	GroupOption
	RunOption
	AcquireOption
}

// WithDrainTimeout limits how long a stop, step-down or rebalance waits for
// work to return before it gives the lease up anyway. The default is one lease
// duration, and 0 means no limit. The most specific setting wins.
func WithDrainTimeout(d time.Duration) DrainOption { return drainOption(d) }

// WithEvenSpread makes the members' partition counts differ by at most one, at
// the price of moving a few more partitions when members change. It applies
// only while every member of the group asks for it.
func WithEvenSpread() GroupOption { return evenOption{} }

// MaxWait limits the wait for a lock, but not the work or the time that it is
// held. Zero or less makes one attempt, as [Lock.TryAcquire] does.
func MaxWait(d time.Duration) AcquireOption { return waitOption(d) }

type roleSettings struct {
	drain   time.Duration
	even    bool
	try     bool
	maxWait time.Duration
}

type roleOption interface {
	apply(roleSettings) roleSettings
}

func applyOptions[O roleOption](s roleSettings, opts []O) roleSettings {
	for _, opt := range opts {
		if roleOption(opt) != nil {
			s = opt.apply(s)
		}
	}
	return s
}

type drainOption time.Duration

func (o drainOption) applyToClient(s *settings) { s.drain = new(time.Duration(o)) }

func (o drainOption) apply(s roleSettings) roleSettings {
	s.drain = time.Duration(o)
	return s
}

func (drainOption) forElection() {}
func (drainOption) forLock()     {}
func (drainOption) forGroup()    {}
func (drainOption) forRun()      {}
func (drainOption) forAcquire()  {}

type evenOption struct{}

func (evenOption) apply(s roleSettings) roleSettings {
	s.even = true
	return s
}

func (evenOption) forGroup() {}

type waitOption time.Duration

func (o waitOption) apply(s roleSettings) roleSettings {
	s.maxWait, s.try = time.Duration(o), o <= 0
	return s
}

func (waitOption) forAcquire() {}
