package node

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// A job's checkpoints outlast its attempts, so they have a folder beside those. In each round,
// every node of a group stores the parts of its files and then a set, which lists them. A round
// counts once all of its sets are there. The job's nodes are one group, and in an array each index is.

// CheckpointsOf is the prefix of a job's checkpoints.
func CheckpointsOf(id string) string { return JobPrefix(id) + "checkpoints/" }

// SetsPrefix starts the name of every set, inside that folder.
const SetsPrefix = "sets/"

// NodesGroup is the group of a job that is no array.
const NodesGroup = "nodes"

// GroupOfIndex is the group of an array's index.
func GroupOfIndex(index int) string { return fmt.Sprint("i", index) }

// LastRound is the number of the round that follows the end of the job's code.
const LastRound = 999_999_999

// Checkpoint is the agents' part in it.
type Checkpoint struct {
	Patterns []string      `json:"patterns,omitempty"`
	Every    time.Duration `json:"every,omitempty"`
	// Folder is the URL of the job's checkpoints.
	Folder string `json:"folder"`
	// Restore has, by group, the round to start from.
	Restore map[string]StoredRound `json:"restore,omitempty"`
}

// Round is one time at which a group saved its files.
type Round struct {
	Group   string `json:"group"`
	Attempt int    `json:"attempt"`
	Number  int    `json:"number"`
	// Nodes is how many sets it has when it is whole.
	Nodes int `json:"nodes"`
}

// StoredRound is a whole round in the folder with that URL, which may be an earlier job's.
type StoredRound struct {
	Round
	Folder string `json:"folder"`
}

// Compare puts the rounds of one group in their order.
func (r Round) Compare(other Round) int {
	return cmp.Or(cmp.Compare(r.Attempt, other.Attempt), cmp.Compare(r.Number, other.Number))
}

const setName = "%d-%d-node-%d-of-%d"

// SetBlob names the set of the node with that rank.
func (r Round) SetBlob(rank int) string {
	return SetsPrefix + r.Group + "/" + fmt.Sprintf(setName, r.Attempt, r.Number, rank, r.Nodes)
}

// PartsPrefix is followed by the SHA-256 of each part that the node has stored.
func PartsPrefix(group string, rank int) string { return fmt.Sprintf("parts/%s/%d/", group, rank) }

// ParseSetBlob reads a name that SetBlob has given.
func ParseSetBlob(name string) (r Round, rank int, ok bool) {
	group, rest, _ := strings.Cut(strings.TrimPrefix(name, SetsPrefix), "/")
	r.Group = group
	_, err := fmt.Sscanf(rest, setName, &r.Attempt, &r.Number, &rank, &r.Nodes)
	return r, rank, err == nil && r.SetBlob(rank) == name && 0 <= rank && rank < r.Nodes
}

// NewestWhole finds, by group, the latest round that has all of its sets among the names.
func NewestWhole(names []string) map[string]Round {
	sets, newest := map[Round]int{}, map[string]Round{}
	for _, name := range names {
		round, _, ok := ParseSetBlob(name)
		if !ok {
			continue
		}
		sets[round]++
		if sets[round] == round.Nodes && round.Compare(newest[round.Group]) > 0 {
			newest[round.Group] = round
		}
	}
	return newest
}

// Set is the content of a SetBlob.
type Set struct {
	V     int         `json:"v"`
	Taken time.Time   `json:"taken"`
	Files []SavedFile `json:"files"`
}

// SavedFile is a file, a link or a folder. A file's content is its Parts, each of PartBytes but the last.
type SavedFile struct {
	Entry
	Modified time.Time `json:"modified,omitzero"`
	Parts    []string  `json:"parts,omitempty"`
}

// PartBytes is the size of a checkpoint's parts.
const PartBytes = 8 << 20
