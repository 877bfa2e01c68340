package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"symfuzz/bench/internal/judge"
)

const (
	challengeFolder = "testdata/challenges"
	dialogueFolder  = "testdata/dialogues"
	seedFolder      = "bench/seeds"
	programFolder   = "bench/programs"
)

// subject is a program to fuzz.
type subject struct {
	name  string
	build builder
	args  []string
	seeds string // a pattern of files
	bugs  []bug
	// binaryOnly is set if there is only a plain build. Valgrind is then the judge, and AFL++ cannot take part.
	binaryOnly bool
	litter     string // a pattern of the files that native runs leave behind
}

type bug struct {
	name  string
	aim   []string // SymFuzz's flags
	route judge.Route
	rule  judge.Matcher
}

func seedsOf(name string) string { return filepath.Join(seedFolder, name, "*") }

var badHeapAccess = []string{judge.HeapOverflow, judge.UseAfterFree}

// badAccess is one to the heap, in freed memory or beside an object.
func badAccess(access judge.Access, function, file string, line int) judge.Rule {
	return judge.Rule{Kinds: badHeapAccess, Access: access, Site: judge.Frame{Function: function, File: file, Line: line}}
}

// bugAtLine aims at the line of a rule's site.
func bugAtLine(name string, rule judge.Rule) bug {
	file, line := rule.Site.File, rule.Site.Line
	return bug{name: name, aim: []string{"--target", fmt.Sprintf("%s:%d", file, line)}, route: judge.Route{{File: file, Line: line}}, rule: rule}
}

// swftophp is libming 0.4.8's decompiler, with the bugs of the paper's Table 2. The root is the repository's.
func swftophp(pattern, root string) subject {
	const file = "decompile.c"
	write, read := badAccess(judge.Write, "getString", file, 332), badAccess(judge.Read, "getString", file, 349)
	write.Inside, read.Callers = "sprintf", []string{"newVar_N", "decompileCALLFUNCTION"}
	argument := bugAtLine("CVE-2018-8807", read)
	argument.aim = []string{"--targets", filepath.Join(root, "bench/reports/CVE-2018-8807.txt")} // a line cannot name the callers
	return subject{
		name: "swftophp", build: prebuilt(pattern), args: []string{"@@"}, seeds: seedsOf("swftophp"), litter: "/tmp/swftoscript??????",
		bugs: []bug{
			bugAtLine("CVE-2018-7867", write),
			argument,
			bugAtLine("CVE-2018-8962", badAccess(judge.Read, "getName", file, 398)),
			bugAtLine("CVE-2019-12982", badAccess(judge.Read, "decompileAction", file, 3120)),
			bugAtLine("CVE-2020-6628", badAccess(judge.Read, "decompile_SWITCH", file, 2015)),
		},
	}
}

// condaPrograms are from conda-forge's giflib 5.1.2 and jasper 1.900.1.
func condaPrograms(folder string) []subject {
	program := func(name, flag string, b bug) subject {
		return subject{
			name: name, build: prebuilt(filepath.Join(folder, name)), args: []string{flag, "@@"}, seeds: seedsOf(name),
			bugs: []bug{b}, binaryOnly: true,
		}
	}
	const library, divider = "libjasper.so", "jpc_dec_process_siz"
	return []subject{
		program("gif2rgb", "-1", bugAtLine("gif2rgb", badAccess(judge.Read, "DumpScreen2RGB", "gif2rgb.c", 305))),
		program("imginfo", "-f", bug{
			name: "imginfo", aim: []string{"--target", library + "!" + divider},
			route: judge.Route{{Library: library, Function: divider}},
			rule:  judge.Rule{Kinds: []string{judge.FPE}, Site: judge.Frame{Function: divider}},
		}),
	}
}

// challenges returns the programs of a folder that have a planted bug.
func (s *session) challenges(folder string) (subjects []subject, err error) {
	sources, err := filepath.Glob(filepath.Join(folder, "*", "prog.c*"))
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		challenge, err := readChallenge(filepath.Dir(source))
		if err != nil {
			return nil, err
		}
		if challenge.bugs != nil {
			challenge.build = s.challengeBuilder(challenge.name, source)
			subjects = append(subjects, challenge)
		}
	}
	return subjects, nil
}

func readChallenge(dir string) (subject, error) {
	words := map[string][]string{}
	for _, name := range []string{"args", "expect", "targets.txt"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return subject{}, err
		}
		words[name] = strings.Fields(string(text))
	}
	challenge := subject{name: filepath.Base(dir), args: words["args"], seeds: filepath.Join(dir, "seed")}
	expect := words["expect"]
	if len(expect) < 2 {
		return challenge, nil
	}
	b := bug{
		name: challenge.name, aim: []string{"--ordered"},
		rule: judge.Rule{Kinds: expect[:1], Site: judge.Frame{Function: expect[1]}},
	}
	for _, spec := range words["targets.txt"] {
		file, number, _ := strings.Cut(spec, ":")
		line, err := strconv.Atoi(number)
		if err != nil {
			return subject{}, fmt.Errorf("%s: the target %q is not FILE:LINE", dir, spec)
		}
		b.aim, b.route = append(b.aim, "--target", spec), append(b.route, judge.Site{File: file, Line: line})
	}
	if b.route == nil {
		return subject{}, fmt.Errorf("%s has no target", dir)
	}
	challenge.bugs = []bug{b}
	return challenge, nil
}

func (s *session) challengeBuilder(name, source string) builder {
	compiler, aflCompiler := "gcc", "afl-clang-fast"
	if filepath.Ext(source) == ".cc" {
		compiler, aflCompiler = "g++", "afl-clang-fast++"
	}
	return func(ctx context.Context, v variant) (string, error) {
		r := aflRecipe(v, aflCompiler, source)
		switch v {
		case plain:
			r = recipe{command: []string{compiler, "-g", "-O2", source}}
		case traced:
			r = recipe{command: []string{compiler, "-g", "-O0", source}}
		case asan:
			r = recipe{command: []string{compiler, "-g", "-O2", "-fsanitize=address", source}}
		}
		return s.compile(ctx, name+"-"+string(v), r)
	}
}

// command returns how to run a variant.
func (p subject) command(ctx context.Context, v variant) (judge.Command, error) {
	path, err := p.build(ctx, v)
	return append(judge.Command{path}, p.args...), err
}
