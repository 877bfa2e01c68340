package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"symfuzz/internal/cover"
	"symfuzz/internal/sourcetree"
)

// covered counts how many of some things have run.
type covered struct{ ran, all int }

func (c *covered) add(inputs int) { c.ran, c.all = c.ran+min(inputs, 1), c.all+1 }

func (c covered) cells() string {
	return fmt.Sprintf("%d\t%d\t%.1f%%\t", c.ran, c.all, 100*float64(c.ran)/float64(max(c.all, 1)))
}

func coverageOf(files ...*cover.File) (lines, functions covered) {
	for _, f := range files {
		for _, line := range f.Lines {
			lines.add(line.Inputs)
		}
		for _, function := range f.Functions {
			functions.add(function.Inputs)
		}
	}
	return lines, functions
}

// CoverageTable writes a row for each file, and their total.
func CoverageTable(w io.Writer, files []*cover.File) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name string, files ...*cover.File) {
		lines, functions := coverageOf(files...)
		fmt.Fprintf(table, "%s%s  %s\n", lines.cells(), functions.cells(), Escape(name))
	}
	fmt.Fprintln(table, "Lines\tof\t\tFunctions\tof\t\t  File")
	for _, f := range files {
		name, _ := sourcetree.Here().Find(f.Path)
		row(cmp.Or(name, f.Path), f)
	}
	row("Total", files...)
	return table.Flush()
}

// Lcov writes a tracefile, as geninfo(1) describes it. Its counts are of inputs.
func Lcov(w io.Writer, files []*cover.File) error {
	out := bufio.NewWriter(w)
	for _, f := range files {
		fmt.Fprintf(out, "TN:\nSF:%s\n", Escape(f.Path))
		functions := slices.SortedFunc(maps.Values(f.Functions), func(a, b *cover.Function) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.Symbol, b.Symbol)) })
		for _, function := range functions {
			// A comma would end the name, and a template that has no linkage name has them.
			name := strings.ReplaceAll(Escape(function.Symbol), ",", ";")
			fmt.Fprintf(out, "FN:%d,%s\nFNDA:%d,%[2]s\n", function.Line, name, function.Inputs)
		}
		lineTotal, functionTotal := coverageOf(f)
		fmt.Fprintf(out, "FNF:%d\nFNH:%d\n", functionTotal.all, functionTotal.ran)
		for _, line := range slices.Sorted(maps.Keys(f.Lines)) {
			fmt.Fprintf(out, "DA:%d,%d\n", line, f.Lines[line].Inputs)
		}
		fmt.Fprintf(out, "LF:%d\nLH:%d\nend_of_record\n", lineTotal.all, lineTotal.ran)
	}
	return out.Flush()
}
