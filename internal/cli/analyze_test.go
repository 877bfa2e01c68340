package cli

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

const analyzedSource = `volatile int sink;
void never(void) { sink = 1; }
void goal(int n) {
	while (n--)
		sink += n;
}
void other(int n) { sink = n; }
void (*const table[])(int) = { goal, other };
int main(int argc, char **argv) {
	table[argc & 1](argc);
	return 0;
}
`

func runAnalyze(stdin string, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = Main(append([]string{"analyze"}, args...), strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func TestAnalyzeText(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "prog.c", analyzedSource))
	status, out, errs := runAnalyze("prog.c:5\r\nnever\r\n", "--targets", "-", "--", path, "--not-ours")
	out = strings.Join(strings.Fields(out), " ")
	for _, want := range []string{"goal prog.c:5 in a loop", "main prog.c:10 calls through a pointer", "0 goal 1 main", "no path in the binary"} {
		if status != exitClean || !strings.Contains(out, want) {
			t.Errorf("status %d, and no %q in: %s%s", status, want, out, errs)
		}
	}
}

func TestAnalyzeJSON(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "prog.c", analyzedSource))
	_, out, _ := runAnalyze("", "--json", "--target", "goal", "--target", "never", "--", path)
	type hop struct{ Function, Call string }
	var got struct {
		Targets []struct {
			Reachable bool
			Sites     []struct{ Path []hop }
		}
	}
	if err := json.Unmarshal([]byte(out), &got); err != nil || len(got.Targets) != 2 {
		t.Fatalf("%v in %s", err, out)
	}
	if !got.Targets[0].Reachable || got.Targets[1].Reachable || !slices.Equal(got.Targets[0].Sites[0].Path, []hop{{"main", "indirect"}, {"goal", ""}}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnalyzeKeepsNamesAsText(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "prog.c", analyzedSource), "-g0")
	const name = "a\"]\\N&lt;\x1b[2J"
	if out, err := exec.Command(testprog.Tool(t, "objcopy"), "--redefine-sym", "goal="+name, path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for format, want := range map[string]string{"--dot": `[label="a\"]\\N&amp;lt;\\x1b[2J\n`, "--json": `\u001b`, "--json=false": `\x1b[2J`} {
		if _, out, errs := runAnalyze("", format, "--target", name, "--", path); !strings.Contains(out, want) || strings.Contains(out, "\x1b") {
			t.Errorf("%s: want %s in %q %s", format, want, out, errs)
		}
	}
}

func TestAnalyzeRefusals(t *testing.T) {
	path := testprog.Build(t, testprog.Source(t, "prog.c", analyzedSource))
	for want, args := range map[string][]string{
		"give one of them":         {"--json", "--dot", "--", path},
		`nearest names are "goal"`: {"--target", "gaol", "--", path},
		"is empty":                 {"--targets", "-", "--", path},
		"does not exist":           {"--", path + ".missing"},
	} {
		if status, out, errs := runAnalyze("", args...); status != exitTrouble || out != "" || !strings.Contains(errs, want) {
			t.Errorf("%q: status %d, output %q, message %q", args, status, out, errs)
		}
	}
}
