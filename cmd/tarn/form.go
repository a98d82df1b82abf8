package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tarnlake/tarn/internal/input"
)

// formFlags adds the flags that say how input files are written.
func formFlags(cmd *cobra.Command, form *input.Form) {
	choiceFlag(cmd, &form.Format, "input-format", "format of the input (default by extension or content)", "csv", "tsv", "jsonl", "json", "parquet", "avro", "arrow")
	cmd.Flags().StringVar(&form.Encoding, "encoding", "", "the `NAME` of the text's encoding, such as shift_jis (default UTF-8, UTF-16 or Windows-1252)")
	cmd.Flags().Func("separator", "the `CHARACTER` between the fields of CSV, or tab (default found out)", func(text string) error {
		if text == "tab" || text == `\t` {
			text = "\t"
		}
		if len(text) != 1 || text == `"` || text == "\n" || text == "\r" || text[0] > '~' {
			return errors.New("use one ASCII character other than a quote, or tab")
		}
		form.Separator = text[0]
		return nil
	})
	countFlag(cmd, &form.HeaderLine, 1, "header-line", "the CSV header is on line `N` (default found out)")
	choiceFlag(cmd, &form.Decimal, "decimal", "the decimal mark in CSV (default found out)", "point", "comma")
	choiceFlag(cmd, &form.DateOrder, "date-order", "whether 03/04/2025 has the day or the month first (default found out)", "dmy", "mdy")
}
