package allocator

import (
	"slices"
	"strings"
	"testing"

	internalv1 "github.com/openshift/api/securityinternal/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// smallPool has ten blocks, from 1000/100 to 1900/100.
var smallPool = uidrange.Pool{Start: 1000, End: 1999, BlockSize: 100}

func anyBlock(uidrange.Block) bool { return true }

func stored(pool string, data []byte, notes string) *internalv1.RangeAllocation {
	r := &internalv1.RangeAllocation{Range: pool, Data: data}
	if notes != "" {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, notesAnnotation, notes)
	}
	return r
}

func TestFreedBlocksComeLastInTheOrderOfTheirFreeing(t *testing.T) {
	l := newAllocation(smallPool)
	for range 4 {
		l.take(anyBlock)
	}
	l.mark(l.block(7)) // a preset one, ahead of the cursor
	for _, i := range []int{2, 7, 0} {
		l.release(i)
	}
	var got []uint32
	for block, ok := l.take(anyBlock); ok; block, ok = l.take(anyBlock) {
		got = append(got, block.Start)
	}
	if want := []uint32{1400, 1500, 1600, 1800, 1900, 1200, 1700, 1000}; !slices.Equal(got, want) {
		t.Errorf("took %v, want %v", got, want)
	}
}

func TestARangeMarksEveryBlockItTouches(t *testing.T) {
	for text, want := range map[string]int64{"1100/100": 0b10, "1199/2": 0b110, "1/1000": 0b1, "1950/5000": 1 << 9, "5000/10": 0} {
		block, _ := uidrange.ParseBlock(text)
		l := newAllocation(smallPool)
		if l.mark(block); l.taken.Int64() != want {
			t.Errorf("%s marked %b, want %b", text, &l.taken, want)
		}
	}
}

func TestOpenShiftsOwnStateIsContinued(t *testing.T) {
	l, err := decode(stored("1000-1999/100", []byte{0x01, 0x05}, ""), smallPool)
	if err != nil {
		t.Fatal(err)
	}
	if block, _ := l.take(anyBlock); block.Start != 1900 || l.freeBlocks() != 6 {
		t.Errorf("took %s and left %d free", block, l.freeBlocks())
	}
}

func TestUnreadableStateIsRefused(t *testing.T) {
	const pool = "1000-1999/100"
	for want, state := range map[string]*internalv1.RangeAllocation{
		"conflicting UID range":  stored("1000-2999/100", nil, ""),
		"marks more blocks":      stored(pool, []byte{0xff, 0xff}, ""),
		"unexpected end of JSON": stored(pool, nil, "{"),
		"format version 2":       stored(pool, nil, `{"version": 2}`),
		"outside the pool":       stored(pool, nil, `{"version": 1, "freed": [-1]}`),
		"expected integer":       stored(pool, nil, `{"version": 1, "reservations": [{"range": "x"}]}`),
	} {
		if _, err := decode(state, smallPool); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheFullestAllocationFitsInAnAnnotation(t *testing.T) {
	l := newAllocation(uidrange.DefaultPool())
	for i := range 2 * maxFreed {
		l.release(90_000 + i)
	}
	for range maxReservations {
		l.Reservations = append(l.Reservations, reservation{
			Range: storedBlock{uidrange.Block{Start: 1e9, End: 2e9}}, Name: strings.Repeat("n", 63),
			UID: "00000000-0000-0000-0000-000000000000", Preset: true, Expires: 1 << 33,
		})
	}
	out, err := l.encode(&internalv1.RangeAllocation{})
	if size := len(out.Annotations[notesAnnotation]); err != nil || size > 256<<10 {
		t.Errorf("%d bytes, error %v", size, err)
	}
}

func TestUnusablePoolsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"0-99999/100": "must lie within", "1000-4000000000/100000": "must lie within",
		"1000-999999999/100": "SELinux labels for only", "lots": "is not START-END/SIZE",
	} {
		if _, err := ParsePool(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte{0x03}, `{"version":1,"cursor":2,"freed":[5],"reservations":[{"range":"1100/100","name":"a","expires":9}]}`)
	f.Add([]byte{}, "")
	f.Fuzz(func(t *testing.T, data []byte, notes string) {
		l, err := decode(stored(smallPool.String(), data, notes), smallPool)
		if err != nil {
			return
		}
		l.take(anyBlock)
		for _, i := range l.unheld(nil) {
			l.release(i)
		}
		out, err := l.encode(&internalv1.RangeAllocation{})
		if err == nil {
			_, err = decode(out, smallPool)
		}
		if err != nil {
			t.Fatalf("an allocation that was read cannot be written and read again: %v", err)
		}
	})
}
