package watcher

import "k8s.io/apimachinery/pkg/util/sets"

// wantSet is a set that needs no map for one want, which is all that most tasks have. The zero value is empty.
type wantSet struct {
	one  *want
	more sets.Set[*want]
}

func (s *wantSet) has(x *want) bool { return s.one == x || s.more.Has(x) }

func (s *wantSet) empty() bool { return s.one == nil && s.more.Len() == 0 }

func (s *wantSet) add(x *want) {
	switch {
	case s.has(x):
	case s.one == nil:
		s.one = x
	case s.more == nil:
		s.more = sets.New(x)
	default:
		s.more.Insert(x)
	}
}

func (s *wantSet) remove(x *want) {
	if s.more.Delete(x); s.one == x {
		s.one = nil
	}
}

func (s *wantSet) all(yield func(*want) bool) {
	if s.one != nil && !yield(s.one) {
		return
	}
	for x := range s.more {
		if !yield(x) {
			return
		}
	}
}
