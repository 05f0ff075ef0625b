package simba

import (
	"fmt"
	"time"
)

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

// JobsOption configures [Client.Jobs].
type JobsOption interface {
	roleOption
	forJobs()
}

// RunOption configures one Run, Schedule, Start or Put.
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
	JobsOption
	RunOption
	AcquireOption
}

// ScheduleOption can be given wherever a schedule may come to run.
type ScheduleOption interface {
	Option
	ElectionOption
	GroupOption
	JobsOption
	RunOption
}

// WithDrainTimeout limits how long a stop, step-down or rebalance waits for
// work to return before it gives the lease up anyway. The default is one lease
// duration, and 0 means no limit. The most specific setting wins.
func WithDrainTimeout(d time.Duration) DrainOption { return drainOption(d) }

// WithFinishTimeout sets how long a stop, step-down, handover or rebalance leaves a calendar
// schedule's run alone before it drains it. No new tick is claimed meanwhile. The default
// is 10 s, and 0 drains at once. The most specific setting wins.
func WithFinishTimeout(d time.Duration) ScheduleOption {
	return scheduleOption(func(s *roleSettings) { s.finish = d })
}

// WithConcurrency limits how many scheduled runs are in progress at once on this node, among all
// that it is given to: a client's, a set's or a group's. A run that has to wait is not claimed
// until its turn, and is not late for that. There is no limit by default. The most specific setting wins.
func WithConcurrency(n int) ScheduleOption {
	return scheduleOption(func(s *roleSettings) { s.concurrency, s.places = &n, make(chan struct{}, max(n, 0)) })
}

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

	finish      time.Duration
	concurrency *int
	places      chan struct{} // see tickRunner
	health      healthPolicy
	once        *Schedule // set by [Lock.Once]
}

func (s roleSettings) validate() error {
	switch {
	case s.drain < 0:
		return fmt.Errorf("drain timeout %v: must not be negative (0 means no limit)", s.drain)
	case s.finish < 0:
		return fmt.Errorf("finish timeout %v: must not be negative", s.finish)
	case s.concurrency != nil && *s.concurrency < 1:
		return fmt.Errorf("concurrency %d: must be at least 1", *s.concurrency)
	}
	return s.health.validate()
}

// applyEach is applyOptions for the options of one call.
func applyEach[S any, O ~func(*S)](s S, opts []O) S {
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	return s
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
func (drainOption) forJobs()     {}
func (drainOption) forRun()      {}
func (drainOption) forAcquire()  {}

type scheduleOption func(*roleSettings)

func (o scheduleOption) applyToClient(s *settings) { o(&s.roles) }

func (o scheduleOption) apply(s roleSettings) roleSettings {
	o(&s)
	return s
}

func (scheduleOption) forElection() {}
func (scheduleOption) forGroup()    {}
func (scheduleOption) forJobs()     {}
func (scheduleOption) forRun()      {}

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
