// Command tarn loads, upserts, clusters and queries Apache Hudi tables, without a JVM.
//
// Each verb is a file here, and a thin layer over package tarn. docs/commands.md is the reference.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // tables on local time must open on machines that have no zone files

	"github.com/tarnlake/tarn"
	"github.com/tarnlake/tarn/internal/column"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)   // the first signal undoes the work; a second one kills
	signal.Ignore(syscall.SIGPIPE) // a closed pipe becomes an error, so that cleanup still runs

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, tune: tuneRuntime}
	os.Exit(a.run(ctx, os.Args[1:]))
}

var ballast []byte //nolint:unused // it only has to be reachable

// tuneRuntime fits the whole process to --memory and --threads. GOMEMLIMIT and GOGC overrule it.
func tuneRuntime(memory tarn.Size, threads int, verb string) {
	spare := min(memory/4, 256*tarn.MiB)
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(memory + memory/4 + 32*tarn.MiB + spare))
	}
	percent := debug.SetGCPercent(-1) // or each of the blocks below would start a collection
	defer func() { debug.SetGCPercent(percent) }()
	if os.Getenv("GOGC") == "" {
		// The heap is mostly buffers without pointers, so collecting is cheaper than touching new
		// memory. The ballast, which is never touched, keeps a small heap from collecting constantly.
		percent, ballast = 30, column.Uncleared[byte](int(spare))
	}
	switch verb { // the advice takes a millisecond for each GiB
	case "scan":
		adviseHugePages(int64(min(memory, 512*tarn.MiB)))
	case "write", "cluster", "compact", "maintain", "worker":
		adviseHugePages(int64(min(memory, tarn.DefaultMemory(), 4*tarn.GiB)))
	}
	if threads > 0 {
		runtime.GOMAXPROCS(min(threads, runtime.NumCPU()))
	}
}
