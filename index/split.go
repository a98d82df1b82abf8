package index

import (
	"cmp"
	"slices"
)

// Piece is the least that is worth reading alone: what is left of a row group, or a segment with logs.
type Piece struct {
	Segment int   // its position among the scan's candidates
	Rows    Range // of the base file; all of them, if there are logs
	Bytes   int64 // an estimate of what reading it takes
}

// Distributor shares a scan's pieces out.
type Distributor interface {
	// Distribute returns for each piece the number of its worker, from 0.
	Distribute(candidates []Candidate, pieces []Piece, workers int) []int
}

// Balanced is the default Distributor. It gives each piece, the largest first, to the worker that has
// the fewest bytes. So they differ by at most one piece.
type Balanced struct{}

// Distribute implements Distributor.
func (Balanced) Distribute(_ []Candidate, pieces []Piece, workers int) []int {
	order, owners, loads := make([]int, len(pieces)), make([]int, len(pieces)), make([]int64, min(workers, len(pieces)))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(pieces[b].Bytes, pieces[a].Bytes) })
	for _, i := range order {
		owners[i] = slices.Index(loads, slices.Min(loads))
		loads[owners[i]] += max(pieces[i].Bytes, 1)
	}
	return owners
}
