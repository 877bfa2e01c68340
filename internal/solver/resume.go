package solver

// CountFrom makes a new Chain's statistics go on from an earlier one's.
func (c *Chain) CountFrom(earlier Stats) {
	stages := earlier.Stages
	earlier.Stages = c.Stats().Stages
	for i, ours := range earlier.Stages {
		for _, theirs := range stages { // by name, since another release may order them differently
			if theirs.Name == ours.Name {
				earlier.Stages[i] = theirs
			}
		}
	}
	c.stats = earlier
}
