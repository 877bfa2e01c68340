package campaign

import (
	"symfuzz/internal/supervisor"
	"symfuzz/internal/vm"
)

// recorders tell the supervisor which inputs the machines are on. The zero value records nothing.
type recorders struct {
	workers []*supervisor.Recorder
	triage  *supervisor.Recorder
}

func newRecorders(engine *supervisor.Engine, workers int) (r recorders, err error) {
	if engine == nil {
		return r, nil
	}
	r.workers = make([]*supervisor.Recorder, workers)
	for i := range r.workers {
		if r.workers[i], err = engine.Recorder(); err != nil {
			return r, err
		}
	}
	r.triage, err = engine.SharedRecorder()
	return r, err
}

// onWorker configures a machine that only the given worker runs.
func (r recorders) onWorker(number int, config vm.Config) vm.Config {
	if r.workers != nil {
		config.Recorder = r.workers[number]
	}
	return config
}

func (r recorders) onTriage(config vm.Config) vm.Config {
	if r.triage != nil {
		config.Recorder = r.triage
	}
	return config
}

// guard runs a worker's loop, so that a panic in it is laid to that worker's input.
func (r recorders) guard(number int, work func()) {
	if r.workers == nil {
		work()
		return
	}
	r.workers[number].Guard(work)
}
