package engine

// chain is a list whose links live inside its items. Unlike a map it keeps
// their order, so that a seed replays, and it shrinks.
type chain[T any] struct {
	head, tail *link[T]
	length     int
}

type link[T any] struct {
	previous, next *link[T]
	item           T
}

func (c *chain[T]) push(l *link[T], item T) {
	*l = link[T]{previous: c.tail, item: item}
	if c.tail == nil {
		c.head = l
	} else {
		c.tail.next = l
	}
	c.tail = l
	c.length++
}

func (c *chain[T]) remove(l *link[T]) {
	if l.previous == nil {
		c.head = l.next
	} else {
		l.previous.next = l.next
	}
	if l.next == nil {
		c.tail = l.previous
	} else {
		l.next.previous = l.previous
	}
	*l = link[T]{}
	c.length--
}

// items returns a copy, so the chain may change while the caller ranges over it.
func (c *chain[T]) items() []T {
	items := make([]T, 0, c.length)
	for l := c.head; l != nil; l = l.next {
		items = append(items, l.item)
	}
	return items
}

// all is for a caller that does not change the chain.
func (c *chain[T]) all(yield func(T) bool) {
	for l := c.head; l != nil && yield(l.item); l = l.next {
	}
}
