package store

import (
	"os"
	"path/filepath"
)

// CurrentSummary returns the text of summary.json as it was last written.
func (s *Store) CurrentSummary() ([]byte, error) {
	return os.ReadFile(filepath.Join(s.dir, summaryFile))
}
