package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io/fs"
	"path/filepath"
)

// solverFile holds the hash of the setting that it is for, and then the solver's own data.
const solverFile = "solver_state"

// ErrOtherSetting says that the solver's state was saved for another setting.
var ErrOtherSetting = errors.New("the program, its arguments, the targets, the checks or SymFuzz have changed")

// WriteSolverState saves what the solver has learnt. The setting describes all that this depends on.
func (s *Store) WriteSolverState(setting string, state []byte) error {
	sum := sha256.Sum256([]byte(setting))
	return s.write(solverFile, append(sum[:], state...), true)
}

// SolverState returns the saved state, or nil if there is none.
func (s *Store) SolverState(setting string) ([]byte, error) {
	data, err := readRegular(filepath.Join(s.dir, solverFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(setting))
	if state, ok := bytes.CutPrefix(data, sum[:]); ok {
		return state, nil
	}
	return nil, ErrOtherSetting
}
