// Package hugepage asks Linux to back the Go heap with huge pages, which most distributions give only
// on request. With small ones a short command spends a fifth of its time on faults, and sorting and
// hashing half of theirs on address translation.
//
// To import it advises the start of the heap, so only the command does. It imports next to nothing,
// and is thus initialised before the packages that fill the heap.
package hugepage
