package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"symfuzz/internal/distance"
	"symfuzz/internal/program"
	"symfuzz/internal/rank"
)

// maxSuspectsShown keeps the text to a page or two; the JSON has all.
const maxSuspectsShown = 30

// suspectList is the ranking that stands in for targets.
type suspectList struct {
	Sites []suspect `json:"sites"` // the highest score first
	// Cut says that sites with lower scores are left out.
	Cut             bool `json:"cut"`
	FunctionsRead   int  `json:"functions_read"`
	FunctionsUnread int  `json:"functions_unread"`
}

type suspect struct {
	place
	Spec    string    `json:"spec"` // for --target
	Kind    rank.Kind `json:"kind"`
	Score   int       `json:"score"`
	Reasons []string  `json:"reasons"`
	Use     *place    `json:"use,omitempty"`
}

// AnalyzeRanking is Analyze for a program with no target. It lists the suspicious sites.
func AnalyzeRanking(prog *program.Program, r *rank.Ranking) *Analysis {
	a := Analyze(prog, nil, distance.New(r.Graph, nil))
	for i, m := range prog.Modules() {
		a.Modules[i].TooLarge = slices.Contains(r.Omitted, m)
	}
	a.Suspects = &suspectList{Sites: []suspect{}, Cut: r.Cut, FunctionsRead: r.Read, FunctionsUnread: r.Unread}
	for _, site := range r.Sites {
		s := suspect{place: newPlace(site.At, site.Frame), Spec: site.At.String(), Kind: site.Kind, Score: site.Score, Reasons: site.Reasons}
		if site.Use.Module != nil {
			s.Use = new(newPlace(site.Use, rank.OwnFrame(site.Use)))
		}
		a.Suspects.Sites = append(a.Suspects.Sites, s)
	}
	return a
}

// where is a spec for the place, with its function if that is known.
func (p place) where() string {
	spec := p.Location
	if spec == "" {
		spec = p.Module + "!" + p.Address
	}
	if p.Function != "" {
		spec += " in " + p.Function
	}
	return Escape(spec)
}

func (l *suspectList) writeText(w io.Writer) {
	shown := l.Sites[:min(len(l.Sites), maxSuspectsShown)]
	switch {
	case len(shown) == 0:
		fmt.Fprintln(w, "\nno site stands out; with no target, `fuzz` goes by coverage alone")
	case len(shown) < len(l.Sites):
		fmt.Fprintf(w, "\nsuspicious sites, with their scores: the first %d of the %d that --json lists\n", len(shown), len(l.Sites))
	default:
		fmt.Fprintln(w, "\nsuspicious sites, with their scores")
	}
	for _, s := range shown {
		fmt.Fprintf(w, "  %3d  %-10s  %s\n", s.Score, s.Kind, s.where())
		reasons := Escape(strings.Join(s.Reasons, "; "))
		if s.Use != nil {
			reasons += "; it may be used at " + s.Use.where()
		}
		fmt.Fprintf(w, "%19s%s\n", "", reasons)
	}
	if l.FunctionsUnread > 0 {
		fmt.Fprintf(w, "incomplete: the program is large, so only %d of %d functions were read, those nearest to main\n", l.FunctionsRead, l.FunctionsRead+l.FunctionsUnread)
	}
}
