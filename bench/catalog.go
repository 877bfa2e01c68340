package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"symfuzz/bench/internal/judge"
)

// catalogFile lists the public bug reports.
const catalogFile = "bench/reports.tsv"

// The columns from report to seed are for whoever builds the subjects.
var catalogColumns = []string{"name", "report", "commit", "program", "seed", "flags", "arguments", "kind", "function"}

var (
	// A name is also that of a folder, and of the result files.
	validName = regexp.MustCompile(`^\w[\w.+-]*$`)
	// leakKind covers LeakSanitizer's "Direct leak" and Valgrind's "definitely lost".
	leakKind = regexp.MustCompile(`(?i)leak|lost`)
)

// bugReport is a row of the catalog.
type bugReport struct {
	name, kind  string
	flags, args []string
	pattern     judge.Pattern
}

func (r bugReport) isLeak() bool { return leakKind.MatchString(r.kind) }

func parseCatalog(text io.Reader) (reports []bugReport, err error) {
	reader := csv.NewReader(text)
	reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = '\t', true, len(catalogColumns)
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 || !slices.Equal(rows[0], catalogColumns) {
		return nil, fmt.Errorf("the first row must name the columns %s", strings.Join(catalogColumns, ", "))
	}
	for _, row := range rows[1:] {
		cell := func(column string) string { return strings.TrimSpace(row[slices.Index(catalogColumns, column)]) }
		r := bugReport{name: cell("name"), kind: cell("kind"), flags: strings.Fields(cell("flags")), args: strings.Fields(cell("arguments"))}
		switch {
		case !validName.MatchString(r.name):
			return nil, fmt.Errorf("%q cannot be a folder's name; use letters, digits and _", r.name)
		case slices.ContainsFunc(reports, func(other bugReport) bool { return other.name == r.name }):
			return nil, fmt.Errorf("%s has two rows", r.name)
		case r.kind == "" || cell("function") == "":
			return nil, fmt.Errorf("%s needs a kind and a function", r.name)
		}
		if r.pattern, err = judge.NewPattern(r.kind, cell("function")); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		reports = append(reports, r)
	}
	return reports, nil
}
