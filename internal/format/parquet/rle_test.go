package parquet

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAllBelow(t *testing.T) {
	r, edges := rand.New(rand.NewPCG(1, 2)), []int32{0, 1, 2, 3, maxPageValues - 1, maxPageValues, math.MaxInt32, math.MinInt32, -1}
	for range 20_000 {
		values, limit := make([]int32, r.IntN(6)), edges[r.IntN(7)]
		for i := range values {
			values[i] = edges[r.IntN(1+r.IntN(len(edges)))]
		}
		if want := !slices.ContainsFunc(values, func(v int32) bool { return v < 0 || v >= limit }); allBelow(values, limit) != want {
			t.Fatalf("%v below %d: want %t", values, limit, want)
		}
	}
}

func TestLevelsOfOneBit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for n := 1; n < 400; n++ {
		levels, rarely := make([]int32, n), 2+r.IntN(100)
		for i := range levels {
			levels[i] = int32(min(1, r.IntN(rarely)))
		}
		p, encoded := &page{n: n}, appendRLE(nil, levels, 1)
		got, err := p.levels(nil, encoded, 1)
		if err != nil || !slices.EqualFunc(got, levels, func(a uint8, b int32) bool { return int32(a) == b }) {
			t.Fatalf("got %v, %v; want %v", got, err, levels)
		}
		for _, bad := range [][]byte{encoded[:len(encoded)-1], appendRun(nil, 2, n, 1)} {
			if _, err := p.levels(nil, bad, 1); err == nil {
				t.Fatalf("%x passes for %d levels", bad, n)
			}
		}
	}
}
