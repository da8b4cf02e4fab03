package node

import (
	"encoding/json"
	"fmt"
	"io/fs"
)

// A manifest is a node's account of its outputs, with one Line of JSON for each
// step. It is only ever appended to. Everything is listed before anything is sent,
// so the manifest of a node that was cut off still shows what is missing.
//
// Outputs come in parts, each named by the prefix of its paths: "" for the head
// node, "node-1/" for another node and "7/" for an index of an array.

// PartOfIndex starts the paths of the outputs of an array's index.
func PartOfIndex(index int) string { return fmt.Sprint(index, "/") }

// PartOfNode names the part of a node other than the head.
func PartOfNode(rank int) string { return fmt.Sprintf("node-%d/", rank) }

// Step says what a Line reports.
type Step string

// The steps, in their order within a part.
const (
	// Started opens a part.
	Started Step = "started"
	// Found names a file that is to be sent.
	Found Step = "found"
	// Listed says that the part has no further files.
	Listed Step = "listed"
	// Kept describes a file that has arrived, or a link or a folder, which need no sending.
	Kept Step = "kept"
	// Failed names something that could not be read or sent.
	Failed Step = "failed"
	// Skipped names a socket, a pipe or a device, which has no content to keep.
	Skipped Step = "skipped"
)

// Line is one line of a manifest.
type Line struct {
	// V is given on each Started line.
	V    int    `json:"v,omitempty"`
	Step Step   `json:"step"`
	Part string `json:"part,omitempty"`
	Entry
}

// Entry is a file, a link or a folder.
type Entry struct {
	Path  Name  `json:"path,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`
	// Mode holds the permission bits. It is 0 where they are not known.
	Mode fs.FileMode `json:"mode,omitempty"`
	// Link is the target of a symbolic link.
	Link   Name `json:"link,omitempty"`
	Folder bool `json:"folder,omitempty"`
}

// IsFile reports whether the entry has content, in a blob.
func (e Entry) IsFile() bool { return e.Link == "" && !e.Folder }

// Encode gives the line with its newline.
func (l Line) Encode() []byte {
	if l.Step == Started {
		l.V = Format
	}
	data, _ := json.Marshal(l) // it holds only names and numbers
	return append(data, '\n')
}
