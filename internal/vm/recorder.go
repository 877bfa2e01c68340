package vm

// Recorder is told which input a machine is on, so that the input can outlive a death of the process.
type Recorder interface {
	// Begin is called before each run. An error refuses the input, and the run ends as Failed.
	Begin(input []byte) error
	// Tick is called now and then during a long run.
	Tick()
	// End is called when a run has ended.
	End()
}

func (m *Machine) beginRecord(input []byte) {
	if m.config.Recorder == nil {
		return
	}
	if err := m.config.Recorder.Begin(input); err != nil {
		m.fail(err)
		m.finish()
	}
}

func (m *Machine) endRecord() {
	if m.config.Recorder != nil {
		m.config.Recorder.End()
	}
}
