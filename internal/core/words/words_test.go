package words

import (
	"strings"
	"testing"
)

func TestListsCountWhatTheyLeaveOut(t *testing.T) {
	names := []string{"a", "b", "c"}
	for _, test := range [][2]string{
		{List(nil, 2), ""},
		{List(names, 3), "a, b, c"},
		{List(names, 2), "a, b and 1 more"},
		{ListOf(names, 2, 9), "a, b and 7 more"},
		{strings.Join(Shorten(names, 1), "; "), "a; and 2 more"},
		{strings.Join(Shorten(names, 3), "; "), "a; b; c"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}
