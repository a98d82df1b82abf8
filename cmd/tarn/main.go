// Command tarn loads, upserts, clusters and queries Apache Hudi tables, without a JVM.
//
// Each verb is a file here, and a thin layer over package tarn. docs/commands.md is the reference.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // tables on local time must open on machines that have no zone files
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)   // the first signal undoes the work; a second one kills
	signal.Ignore(syscall.SIGPIPE) // a closed pipe becomes an error, so that cleanup still runs

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, tune: tuneRuntime}
	os.Exit(a.run(ctx, os.Args[1:]))
}
