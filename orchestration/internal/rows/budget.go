package rows

import (
	"maps"
	"slices"
)

// Budget is one month of a project or a user. A job counts in the month of its submission:
// its cap while it lives, and its cost afterwards.
type Budget struct {
	V     int     `json:"v"`
	Spent float64 `json:"spent"`
	// Reserved is the sum of the holds that are not settled, and Holders is their number.
	Reserved float64 `json:"reserved"`
	Holders  int     `json:"holders"`
	// Latest is the hold that last changed this row. Its own row may not have it yet.
	Latest Hold `json:"latest,omitzero"`
	// OldHolds are, by job, the reservations that format 1 kept in this row. They are no part
	// of Reserved, and stay here until they are settled.
	OldHolds map[string]float64 `json:"held,omitempty"`
}

// Hold is one job's reservation. Its row stays as long as the job's.
type Hold struct {
	V       int     `json:"v"`
	Job     string  `json:"job"`
	USD     float64 `json:"usd,omitempty"`
	Settled bool    `json:"settled,omitempty"`
}

// AllReserved is what live jobs hold.
func (b *Budget) AllReserved() float64 {
	total := b.Reserved
	for _, id := range slices.Sorted(maps.Keys(b.OldHolds)) {
		total += b.OldHolds[id]
	}
	return total
}

// Left is what a limit leaves for more reservations. It is negative after an overrun.
func (b *Budget) Left(limit float64) float64 { return limit - b.Spent - b.AllReserved() }

// Release takes a hold out of what is reserved.
func (b *Budget) Release(hold Hold) {
	if _, isOld := b.OldHolds[hold.Job]; isOld {
		delete(b.OldHolds, hold.Job)
		return
	}
	b.Reserved -= hold.USD
	b.Holders--
	if b.Holders == 0 {
		b.Reserved = 0 // Only errors of rounding are left.
	}
}
