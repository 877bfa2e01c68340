// Package browser_test opens the report of a real campaign in headless Chromium.
// It stands apart so that no other test has to compile the browser's protocol.
package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"symfuzz/internal/testprog"
)

// Each of these would add an element to the page if it were taken for HTML.
const (
	markupName   = `"><img src=x onerror=document.title=1>`
	markupInput  = `<b id=x>bold</b><script>alert(1)</script>`
	markupSource = `/* </td></table><iframe src="x"></iframe> &amp; */`
	markupWord   = `</code><input autofocus>`
)

const source = `#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char in[64]; volatile int sink, locked = 1;
void vault(void) { sink = 1; }
void lobby(void) { if (!locked) vault(); sink = 2; }
void hostile(void) { char *p = malloc(8); free(p); sink = *p; } ` + markupSource + `
int main(void) {
	read(0, in, sizeof in);
	lobby();
	if (!strncmp(in, "` + markupInput + `", sizeof "` + markupInput + `" - 1)) hostile();
}
`

// hostilePage runs a campaign on a program in which a function's name, the source, an argument and the input hold HTML.
func hostilePage(t *testing.T) string {
	t.Helper()
	// Names come from the debug information as well as the symbols, so the assembly is edited.
	assembly, err := exec.Command(testprog.Tool(t, "gcc"), "-g", "-S", "-w", "-o", "-", testprog.Source(t, "prog.c", source)).Output()
	if err != nil {
		t.Fatal(err)
	}
	renamed := strings.Replace(string(assembly), `.string	"hostile"`, fmt.Sprintf(".string %q", markupName), 1)
	binary := testprog.Build(t, testprog.Source(t, "prog.s", renamed), "-g0")
	if log, err := exec.Command(testprog.Tool(t, "objcopy"), "--redefine-sym", "hostile="+markupName, binary).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, log)
	}

	out := filepath.Join(t.TempDir(), "out")
	fuzz := func(flags ...string) {
		args := slices.Concat([]string{"fuzz", "--no-symbolic", "-j", "1", "-s", "1", "-o", out}, flags, []string{"--", binary, markupWord})
		if run := testprog.Run(t, "", args...); run.Status != 1 {
			t.Fatal(run)
		}
	}
	// The first campaign ends with its finding however slow the machine is. The second adds a target that stays unreached.
	fuzz("--target", markupName, "-i", testprog.Source(t, "seed", markupInput))
	var page testprog.Outcome
	for seconds := 0.25; !strings.Contains(page.Stdout, "Where inputs stop") && seconds < 60; seconds *= 4 {
		fuzz("--target", markupName, "--target", "vault", "-V", fmt.Sprint(seconds))
		if page = testprog.Run(t, "", "report", out, "--html", "-"); page.Status != 0 {
			t.Fatal(page)
		}
	}
	return page.Stdout
}

// open shows a page in a new browser.
func open(t *testing.T, page string) context.Context {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && r.URL.Path != "/favicon.ico" {
			t.Errorf("the page asked for %s", r.URL)
		}
		fmt.Fprint(w, page)
	}))
	t.Cleanup(server.Close)
	const patience = 2 * time.Minute
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testprog.Tool(t, "chromium")), chromedp.NoSandbox, chromedp.StartTimeout(patience))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1200, 800), chromedp.Navigate(server.URL)); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// inspect returns a function that evaluates an expression of e for the elements that a selector matches, and one that checks the values.
func inspect(t *testing.T, ctx context.Context) (each func(selector, expression string) []string, check func(what, selector, expression string, want ...string)) {
	each = func(selector, expression string) []string {
		t.Helper()
		values, err := chromedp.Run(ctx, chromedp.Evaluate[[]string](
			fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => String(%s))", selector, expression)))
		if err != nil {
			t.Fatal(err)
		}
		return values
	}
	return each, func(what, selector, expression string, want ...string) {
		t.Helper()
		if got := each(selector, expression); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
}

const text = "e.textContent"

func TestPageInChromium(t *testing.T) {
	testprog.Slow(t)
	ctx := open(t, hostilePage(t))
	each, check := inspect(t, ctx)

	check("injected elements", "script, img, iframe, input, link, #x, [src], [onerror]", "e.outerHTML")
	check("title", "title", text, "SymFuzz: prog, 1 of 2 targets exposed, 1 finding")
	check("argument", "header code", text+".split(' ').slice(1).join(' ')", "'"+markupWord+"'")
	check("verdicts", "#verdicts .badge", text, "exposed", "not reached")
	check("targets", "#verdicts code", text, markupName, "vault")
	check("stacks", ".finding .stack li:first-child code", text, markupName, markupName, markupName)
	check("source", ".finding .marked td", text+".split('} ')[1]", markupSource, markupSource, markupSource)
	if input := strings.Join(each(".finding .dump td:last-child", text), ""); input != markupInput {
		t.Errorf("the input is shown as %q", input)
	}
	check("call path", "#target-1 .path li", "e.className + ' ' + e.querySelector('code').textContent", "passed main", "entered lobby", "unseen vault")
	check("blocker", "#target-1 > .box .marked th", text, "6")
	check("curves", "svg path", "getComputedStyle(e).stroke != 'none' && e.getTotalLength() > 0", "true", "true", "true")
	check("legend", ".legend code", text, markupName, "vault", "default")
	check("links", "html", "[...e.querySelectorAll('a')].filter(a => !document.querySelector(a.getAttribute('href'))).length", "0")
	check("the policy lets the style in", ".split:has(.path)", "getComputedStyle(e).display", "grid", "grid")
	for _, width := range []int64{1200, 400} {
		if err := chromedp.Do(ctx, chromedp.EmulateViewport(width, 800)); err != nil {
			t.Fatal(err)
		}
		check(fmt.Sprint("fits a width of ", width), "html", "e.scrollWidth <= e.clientWidth", "true")
	}
}

// The long function makes one target of many lines, of which only some run.
func TestPageOfAGateInChromium(t *testing.T) {
	testprog.Slow(t)
	const filler = 200
	const before = `#include <stdlib.h>
#include <unistd.h>
char in[64]; volatile int sink, locked = 1;
void peek(char *text, int at) { sink = ((char *)calloc(8, 1))[at] + *text; }
void left(void) { peek(in, 8); }
void right(void) { peek(in, 9); }
int main(void) {
	read(0, in, sizeof in - 1);
	if (*in == '<') left();
	if (*in == '>') right();
`
	added := "\tif (*in == 'n') sink = *(int *)0;\n\tif (!locked)\n\t\tsink = 1; " + markupSource + "\n" + strings.Repeat("\tsink++;\n", filler)
	diff := fmt.Sprintf("--- a/prog.c\n+++ b/prog.c\n@@ -10,0 +11,%d @@\n+%s", strings.Count(added, "\n"), strings.Join(strings.SplitAfter(added, "\n")[:strings.Count(added, "\n")], "+"))
	build := func(text string) string { return testprog.Build(t, testprog.Source(t, "prog.c", text+"}\n"), "-w") }
	out := filepath.Join(t.TempDir(), "out")
	args := []string{"fuzz", "--targets", "-", "--baseline", build(before), "-j", "1", "-o", out}
	for _, seed := range []string{"<b id=x>", "> longer than that", "n, and the longest of all"} {
		args = append(args, "-i", testprog.Source(t, "seed", seed))
	}
	if run := testprog.Run(t, diff, append(args, "--", build(before+added))...); run.Status != 1 {
		t.Fatal(run)
	}
	_, check := inspect(t, open(t, testprog.Run(t, "", "report", out, "--html", "-").Stdout))

	check("injected elements", "script, iframe, #x", "e.outerHTML")
	check("labels", ".finding .novelty", text, "new", "existing")
	check("arguments", "#finding-1 .stack:first-of-type li:first-child samp", text+`.replace(/0x\w+/, "")`, `text= "<b id=x>", at=8`)
	check("variables", "#finding-1 .variables th", text, "text", "at", "sink")
	check("rules", ".suppression", text, "SEGV:^main$", "heap-buffer-overflow:^peek$")
	check("folded", ".others p", text+".includes('in right')", "true")
	check("changed lines", "#changes h2 span", text, fmt.Sprintf("%d of %d ran", filler+2, filler+3))
	check("never ran", "#changes .marked td", text+".trim()", "sink = 1; "+markupSource)
}
