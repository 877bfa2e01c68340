package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"symfuzz/internal/testprog"
)

// A job runs a workflow's shell steps in a checkout, and returns the status of the first that failed, or 0.
type job func(run func(env map[string]string, script string) int) int

func readWorkflow[T any](t *testing.T, name string) (workflow T) {
	text, err := os.ReadFile("../../examples/ci/" + name)
	if err = cmp.Or(err, yaml.Unmarshal(text, &workflow)); err != nil {
		t.Fatal(err)
	}
	return workflow
}

func githubJob(t *testing.T) job {
	workflow := readWorkflow[struct {
		Env  map[string]string
		Jobs map[string]struct{ Steps []struct{ Run, If string } }
	}](t, "github.yml")
	return func(run func(map[string]string, string) int) (status int) {
		workflow.Env["RUNNER_TEMP"] = t.TempDir()
		for _, step := range workflow.Jobs["fuzz"].Steps {
			if status == 0 {
				status = run(workflow.Env, step.Run)
			} else if strings.Contains(step.If, "!cancelled()") && run(workflow.Env, step.Run) != 0 {
				t.Errorf("after a failure, this fails too:\n%s", step.Run)
			}
		}
		return status
	}
}

func gitlabJob(t *testing.T) job {
	j := readWorkflow[map[string]struct {
		Variables map[string]string
		Before    []string `yaml:"before_script"`
		Script    []string
		After     []string `yaml:"after_script"`
	}](t, "gitlab.yml")["symfuzz"]
	return func(run func(map[string]string, string) int) int {
		j.Variables["CI_MERGE_REQUEST_DIFF_BASE_SHA"], j.Variables["TMPDIR"] = "HEAD^", t.TempDir()
		status := run(j.Variables, strings.Join(append(j.Before, j.Script...), "\n"))
		if run(j.Variables, strings.Join(j.After, "\n")) != 0 {
			t.Error("after_script fails")
		}
		return status
	}
}

// TestWorkflows gives each example three pull requests in turn. What would install something is a mock.
func TestWorkflows(t *testing.T) {
	testprog.Slow(t)
	for name, read := range map[string]func(*testing.T) job{"github": githubJob, "gitlab": gitlabJob} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job, shell, mocks := read(t), newCheckout(t), t.TempDir()
			for _, tool := range []string{"sudo", "apt-get", "curl"} {
				if err := os.Symlink(testprog.Tool(t, "true"), filepath.Join(mocks, tool)); err != nil {
					t.Fatal(err)
				}
			}
			for _, pull := range []struct {
				change, time string
				status       int
				page         string
			}{
				{"git apply examples/lockers.patch", "40", 1, "new"},
				{"sed -i s/emptied/cleared/ examples/lockers.c", "2", 0, "existing"},
				{"echo words > examples/README", "60", 0, "the patch changes no code"},
			} {
				dir := strings.TrimSpace(shell("rm -rf symfuzz-out && " + pull.change + " && git add examples && git commit -qm Change && pwd"))
				status := job(func(env map[string]string, script string) int {
					cmd := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", script)
					cmd.Dir, cmd.Env = dir, []string{"PATH=" + mocks + ":" + filepath.Dir(testprog.SymFuzz(t)) + ":" + os.Getenv("PATH")}
					env["FUZZ_TIME"] = pull.time
					for name, value := range env {
						cmd.Env = append(cmd.Env, name+"="+value)
					}
					output, _ := cmd.CombinedOutput()
					t.Logf("%s", output)
					return cmd.ProcessState.ExitCode()
				})
				if status != pull.status {
					t.Fatalf("%s: status %d, want %d", pull.change, status, pull.status)
				}
				// The corpus has carried the bug from the first run to the later ones, in files that any system can hold.
				shell(fmt.Sprintf("grep -q %q symfuzz.html && tar -tf symfuzz-out.tar.gz | grep -q crashes/id: && ! ls symfuzz-corpus | grep :", pull.page))
			}
		})
	}
}
