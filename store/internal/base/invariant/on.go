//go:build invariants

package invariant

// Enabled says whether violations panic.
const Enabled = true
