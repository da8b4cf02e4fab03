package quickjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

type part struct {
	At time.Time `json:"at,omitzero"`
}

// sample has each kind of field that rows and trees have.
type sample struct {
	part
	Text   string            `json:"text,omitempty"`
	Count  int64             `json:"count"`
	Amount float64           `json:"amount,omitempty"`
	Code   *int              `json:"code,omitempty"`
	Data   []byte            `json:"data,omitempty"`
	Parts  []*part           `json:"parts"`
	Last   part              `json:"last,omitzero"`
	Names  map[string]string `json:"names,omitempty"`
}

// What is stored must mean the same to every release, and a job can write some of it.
func FuzzItAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"at":"2026-12-01T00:00:00.5Z","text":"<a> & \u2028 é \ud83d\ude00","count":9007199254740993,"amount":1e-7,"code":0,"data":"AP8="}`,
		`{"parts":[null,{},{"at":"2026-12-01T01:00:00+01:00"}],"last":{},"names":{"b":"1","a":"2"},"unknown":[{"x":null}]}`,
		`{"TEXT":"\ud800","count":1,"count":2}`, "{\"text\":\"\xff\"}", `{"count":1.5}`, `{"count":1} x`, `{"text":"`, `null`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want sample
		err, wantErr := Read(bytes.NewReader(data), &got), json.Unmarshal(data, &want)
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v (%v), want %+v (%v)", got, err, want, wantErr)
		}
		var standard bytes.Buffer
		encoder := json.NewEncoder(&standard)
		encoder.SetEscapeHTML(false)
		wantErr = encoder.Encode(want)
		if encoded, err := Marshal(want); (err == nil) != (wantErr == nil) || !bytes.Equal(encoded, bytes.TrimSpace(standard.Bytes())) {
			t.Errorf("got %s (%v), want %s (%v)", encoded, err, &standard, wantErr)
		}
	})
}
