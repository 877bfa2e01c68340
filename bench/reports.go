package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// reportBuilds names the programs in a report's folder.
var reportBuilds = map[variant]string{plain: "plain", asan: "judge", aflASan: "afl", aflCmpLog: "cmplog"}

const reportText = "report.txt"

func (s *session) planReports(p part) ([]job, error) {
	if s.reports == "" {
		progress("%s: the public reports are left out, for lack of --reports", p.name)
		return nil, nil
	}
	folder, err := filepath.Abs(s.reports)
	if err == nil {
		_, err = os.ReadDir(folder)
	}
	if err != nil {
		return nil, fmt.Errorf("--reports: %w", err)
	}
	catalog, err := os.Open(catalogFile)
	if err != nil {
		return nil, err
	}
	defer catalog.Close()
	reports, err := parseCatalog(catalog)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", catalogFile, err)
	}
	if slices.Contains(p.tools, "afl-noasan") {
		progress("%s: afl-noasan is left out, since the subjects have no build for it", p.name)
		p.tools = slices.DeleteFunc(slices.Clone(p.tools), func(name string) bool { return name == "afl-noasan" })
	}
	var jobs []job
	for _, r := range reports {
		if s.wants(r.name) {
			jobs = append(jobs, s.planReport(p, builtReport{r, filepath.Join(folder, r.name)})...)
		}
	}
	return jobs, nil
}

func (s *session) planReport(p part, r builtReport) (jobs []job) {
	if _, err := os.Stat(r.dir); err != nil {
		progress("%s: %s is left out, for lack of the folder %s", p.name, r.name, r.dir)
		return nil
	}
	for _, name := range p.tools {
		if missing := r.missing(tool(name)); missing != nil {
			progress("%s: %s is left out for %s, since %s lacks %s", p.name, r.name, name, r.dir, strings.Join(missing, ", "))
			continue
		}
		jobs = append(jobs, job{name, []string{r.name}, func(ctx context.Context, trial int, _ []string) ([]outcome, error) {
			o, err := s.reproduce(ctx, p, r, tool(name), trial)
			return []outcome{o}, err
		}})
	}
	return jobs
}

// builtReport is a report with the folder of its builds, seeds and text.
type builtReport struct {
	bugReport
	dir string
}

func (r builtReport) path(v variant) string { return filepath.Join(r.dir, reportBuilds[v]) }

func (r builtReport) subject() subject {
	return subject{
		name: r.name, args: r.args, seeds: filepath.Join(r.dir, string(seedShelf), "*"),
		build: func(_ context.Context, v variant) (string, error) { return r.path(v), nil },
	}
}

// missing names what a tool needs and the folder does not have.
func (r builtReport) missing(t tool) (names []string) {
	builds := []variant{plain, asan}
	if t.isAFL() {
		builds = []variant{asan, aflASan, aflCmpLog}
	} else if _, err := os.Stat(filepath.Join(r.dir, reportText)); err != nil {
		names = append(names, reportText)
	}
	for _, v := range builds {
		if !isExecutable(r.path(v)) {
			names = append(names, "the executable "+reportBuilds[v])
		}
	}
	if seeds, _ := filepath.Glob(r.subject().seeds); seeds == nil {
		names = append(names, "a file in seeds/")
	}
	return names
}
