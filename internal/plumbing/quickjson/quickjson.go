// Package quickjson is JSON for what every step reads and writes: rows, messages and the host's
// envelopes. That is ebb's largest cost, so it uses a library that compiles a codec for each type.
//
// It takes and gives the bytes that encoding/json does, except that <, > and & are not escaped.
// It reads in one pass, so after an error the value may be half filled.
package quickjson

import (
	"io"

	"github.com/goccy/go-json"
)

// Marshal encodes v.
func Marshal(v any) ([]byte, error) { return json.MarshalWithOption(v, json.DisableHTMLEscape()) }

// Unmarshal fills v from data.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

// Read fills v from all that r has.
func Read(r io.Reader, v any) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return Unmarshal(data, v)
}
