package stage

import (
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

func TestTheCampaignMayStopWhileTheLoggerStarts(t *testing.T) {
	binary := testprog.Build(t, testprog.Source(t, "slow.c", "int getchar(void); int main(void) { for (volatile int i = 0; i < 1 << 30; i++); return getchar(); }"))
	prog, err := program.Load(binary, nil)
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan struct{})
	close(stopped)
	l := Logger{Config: vm.Config{Program: prog, Args: []string{binary}, LogComparisons: true, Cancel: stopped}, Fail: func(err error) { t.Error(err) }}
	defer l.Close()
	l.with(logNothing, func() { t.Error("a stage works on a machine that has not started") })
}
