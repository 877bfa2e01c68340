package store

import (
	"fmt"
	"os"
	"path/filepath"
)

const (
	incidentsFolder = "incidents"
	// maxIncidents keeps an engine that dies again and again for days from filling the disk.
	maxIncidents = 100
)

// SaveIncident keeps the inputs that the engine may have died on, and the diagnosis, in a new folder.
// It returns the folder's path, or "" if enough incidents are saved already.
func (s *Store) SaveIncident(diagnosis string, inputs [][]byte) (string, error) {
	for number := range maxIncidents {
		name := filepath.Join(incidentsFolder, fmt.Sprintf("%03d", number))
		dir := filepath.Join(s.dir, name)
		if _, err := os.Stat(dir); err == nil {
			continue
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return "", writeError(dir, err)
		}
		for i, input := range inputs {
			if err := s.write(filepath.Join(name, fmt.Sprintf("input-%d", i)), input, true); err != nil {
				return "", err
			}
		}
		return dir, s.write(filepath.Join(name, "diagnosis.txt"), []byte(diagnosis), true)
	}
	return "", nil
}
