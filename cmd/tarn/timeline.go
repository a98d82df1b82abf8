package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn"
)

func (a *app) timelineCommand() *cobra.Command {
	var opts tarn.TimelineOptions
	cmd := &cobra.Command{
		Use:   "timeline TABLE",
		Short: "List the commits and other actions",
		Long:  `List the actions of the active timeline, oldest first. The --as-of and --since of 'tarn scan' take their instants.`,
		Example: `  tarn timeline trips
  tarn timeline trips --all --json`,
		Args: argsAsInUse,
		RunE: func(cmd *cobra.Command, args []string) error { return a.timeline(cmd.Context(), args[0], opts) },
	}
	cmd.Flags().BoolVar(&opts.All, "all", false, "include the archived instants")
	return cmd
}

func (a *app) timeline(ctx context.Context, location string, opts tarn.TimelineOptions) error {
	return onTable(ctx, a, location, (*tarn.Table).Timeline, opts, func(p *page, instants []tarn.Instant) {
		var rows [][]string
		for _, i := range instants {
			rows = append(rows, []string{i.Instant, i.Completed, i.Action, i.State, i.Operation, strings.Join(joinPairs(i.Meta), " ")})
		}
		p.grid([]string{"instant", "completed", "action", "state", "operation", "meta"}, rows)
	})
}
