package uidrange

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestLabelsMatchOpenShift(t *testing.T) {
	data := testenv.Vectors(t, "uid-mcs.tsv")
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	for _, line := range lines {
		text, want, _ := strings.Cut(line, "\t")
		block, err := ParseBlock(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := DefaultAllocator().Label(block); got != want {
			t.Errorf("%s has the label %q, want %q", text, got, want)
		}
	}
	t.Logf("%d pairs", len(lines))
}

func TestParseBlockIsAsLenientAsOpenShift(t *testing.T) {
	for _, tt := range []struct {
		text string
		want Block
		err  string
	}{
		{text: "1000/10", want: Block{1000, 1009}},
		{text: "1000-1009", want: Block{1000, 1009}},
		{text: " 1000/10,2000/10", want: Block{1000, 1009}},
		{text: "4294967295/2", want: Block{4294967295, 0}},
		{text: "abc", err: "expected integer"},
		{text: "-5/10", err: "expected integer"},
		{text: "1000", err: "unexpected EOF"},
		{text: "1000/", err: "EOF"},
		{text: "4294967296/1", err: "unsigned integer overflow on token 4294967296"},
	} {
		got, err := ParseBlock(tt.text)
		if got != tt.want || (err == nil) != (tt.err == "") || err != nil && err.Error() != tt.err {
			t.Errorf("ParseBlock(%q) = %v, %v; want %v, %q", tt.text, got, err, tt.want, tt.err)
		}
	}
}

func TestOverlaps(t *testing.T) {
	for other, want := range map[Block]bool{{0, 9}: false, {0, 10}: true, {19, 30}: true, {20, 30}: false, {15, 12}: false} {
		if got := (Block{10, 19}).Overlaps(other); got != want {
			t.Errorf("10-19 overlaps %d-%d: %v", other.Start, other.End, got)
		}
	}
}

func TestPoolNumbersOnlyItsOwnBlocks(t *testing.T) {
	pool, err := ParsePool("100-134/10")
	if err != nil || pool.Len() != 3 {
		t.Fatalf("pool %v of %d blocks, %v", pool, pool.Len(), err)
	}
	for _, tt := range []struct {
		name               string
		block              Block
		index, first, last int // -1 for none
	}{
		{"aligned", Block{110, 119}, 1, 1, 1},
		{"misaligned", Block{105, 114}, -1, 0, 1},
		{"another size", Block{100, 104}, -1, 0, 0},
		{"around the pool", Block{0, 999}, -1, 0, 2},
		{"in the remainder", Block{130, 139}, -1, -1, -1},
		{"before", Block{90, 99}, -1, -1, -1},
	} {
		if i, ok := pool.Index(tt.block); ok != (tt.index >= 0) || ok && i != tt.index {
			t.Errorf("%s: Index = %d, %v", tt.name, i, ok)
		}
		if first, last, ok := pool.Overlapping(tt.block); ok != (tt.first >= 0) || ok && (first != tt.first || last != tt.last) {
			t.Errorf("%s: Overlapping = %d, %d, %v", tt.name, first, last, ok)
		}
	}
	if _, ok := pool.Block(3); ok {
		t.Error("the pool has a fourth block")
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, text := range []string{"", "1-2", "10-100/0", "100-10/5", "0-9/10"} {
		if _, err := ParsePool(text); err == nil {
			t.Errorf("pool %q was accepted", text)
		}
	}
	for _, text := range []string{"", "s0:", "s0:/0", "s0:/6", "s0:/2,1025", "s0:/2,x"} {
		if _, err := ParseMCSRange(text); err == nil {
			t.Errorf("MCS range %q was accepted", text)
		}
	}
}

func TestLabel(t *testing.T) {
	for _, tt := range []struct {
		mcs  string
		rank uint64
		want string
	}{
		{"s0:/2", 0, "s0:c1,c0"},
		{"s0:/2", 285, "s0:c24,c9"},
		{"s0/1", 7, "s0:c7"},
		{"s0:c1,/3,512", 4, "s0:c1,c4,c1,c0"},
		{"s0:/2", 104_755 * 5, "s0:c1023,c1022"},
		{"s0:/2", 104_960 * 5, "s0:c1024,c1024"},
	} {
		mcs, err := ParseMCSRange(tt.mcs)
		if err != nil {
			t.Fatal(err)
		}
		if got := mcs.Label(tt.rank); got != tt.want {
			t.Errorf("%s at %d = %s, want %s", tt.mcs, tt.rank, got, tt.want)
		}
	}
}

func TestCapacityEndsWhereLabelsDo(t *testing.T) {
	a := DefaultAllocator()
	if got := a.Capacity(); got != 100_000 {
		t.Errorf("the default pool holds %d", got)
	}
	if a.Pool.BlockSize = 1000; a.Capacity() != 104_756 {
		t.Errorf("a pool of a million blocks holds %d", a.Capacity())
	}
}

func FuzzParseBlock(f *testing.F) {
	for _, seed := range []string{"1000000000/10000", "5-9", "007/08", "1_0/2", "+1/2", "4294967295/0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseBlock(text)
		if !strings.Contains(text, "/") {
			return
		}
		start, size, scanErr := scanPair(text, "%d/%d")
		if (err == nil) != (scanErr == nil) || err == nil && got != sizedBlock(start, size) {
			t.Errorf("%q: the fast path gives %v, %v and Sscanf %d/%d, %v", text, got, err, start, size, scanErr)
		}
	})
}

func FuzzParseSettings(f *testing.F) {
	f.Add("1000000000-1999999999/10000", "s0:/2")
	f.Add("0-4294967295/1", "/5,1024")
	f.Fuzz(func(t *testing.T, poolText, mcsText string) {
		pool, poolErr := ParsePool(poolText)
		mcs, mcsErr := ParseMCSRange(mcsText)
		if poolErr != nil || mcsErr != nil {
			return
		}
		a := Allocator{Pool: pool, MCS: mcs, Stride: 5}
		last, ok := a.Annotations(a.Capacity() - 1)
		if !ok || last[MCSAnnotation] == "" || strings.Contains(strings.TrimPrefix(last[MCSAnnotation], mcs.Prefix), "c1024") {
			t.Errorf("the last block of %s with %s is %v", pool, mcs, last)
		}
	})
}
