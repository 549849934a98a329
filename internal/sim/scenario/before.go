package scenario

import "slices"

// BeforeTarget returns the newest operation from which some cluster upgrades to the target; nil if none does.
func (r *Routes) BeforeTarget() (before *Operation) {
	newest := -1
	for _, g := range r.Graphs {
		reached := map[*Operation]bool{}
		for _, birth := range r.Births {
			reached[birth] = true
		}
		for i, o := range r.Operations {
			if !reached[o] {
				continue
			}
			for _, next := range g.Next[o] {
				reached[next] = true
			}
			if i > newest && slices.Contains(g.Next[o], r.Operations.Last()) {
				newest, before = i, o
			}
		}
	}
	return before
}
